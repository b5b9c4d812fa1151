import type { Terminal } from "@xterm/xterm";
import { t } from "../../i18n";
import { bytes } from "../../lib/format";

const MOST_WAITING = 2 ** 20;

/**
 * Output on its way to an emulator.
 *
 * A WebSocket cannot be told to wait, so under a flood the oldest is dropped, and the screen keeps up.
 */
export class Backlog {
  /** How much of the terminal's output has come, or was left out. */
  received = 0;
  /** How much of that the emulator has been through. */
  drawn = 0;
  #waiting: Uint8Array[] = [];
  #size = 0;
  #skipped = 0;
  #drawing = false;

  constructor(private emulator: Terminal) {}

  add(data: Uint8Array) {
    while (this.#size > MOST_WAITING) this.#dropOldest();
    this.received += data.length;
    this.#size += data.length;
    this.#waiting.push(data);
    if (!this.#drawing) this.#draw();
  }

  /** For what the server has left out. What waits goes with it, so that there is one gap. */
  skip(size: number) {
    while (this.#waiting.length) this.#dropOldest();
    this.received += size;
    this.#skipped += size;
  }

  #dropOldest() {
    const size = this.#waiting.shift()?.length ?? 0;
    this.#size -= size;
    this.#skipped += size;
  }

  #draw() {
    const { emulator, received } = this;
    this.#drawing = this.#waiting.length > 0;
    if (!this.#drawing) return;
    if (this.#skipped) {
      emulator.write(
        `\r\n\x1b[0;2m[${t("{size} of output is left out", { size: bytes(this.#skipped) })}]\x1b[0m\r\n`,
      );
    }
    for (const data of this.#waiting.splice(0)) emulator.write(data);
    this.#size = this.#skipped = 0;
    emulator.write("", () => {
      this.drawn = received;
      this.#draw();
    });
  }
}
