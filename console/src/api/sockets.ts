/** WebSockets into a sandbox that mend themselves. */

import { hasCode } from "./http";
import { runs } from "./queries";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 5000;
const PASSING = ["server_unreachable", "sandbox_asleep", "sandbox_lost"];

/**
 * Calls `connect`, which lasts as long as its connection, until it says "over" or `signal` aborts.
 *
 * A stopped sandbox is waited for, since connecting would start it. The server's refusal is thrown.
 */
export async function stayConnected(
  sandbox: string,
  connect: () => Promise<"lost" | "over">,
  signal: AbortSignal,
) {
  for (let delay = FIRST_DELAY_MS; !signal.aborted; delay = Math.min(2 * delay, LONGEST_DELAY_MS)) {
    const began = Date.now();
    try {
      if ((await runs(sandbox)) && !signal.aborted && (await connect()) === "over") return;
    } catch (error) {
      if (!PASSING.some((code) => hasCode(error, code))) throw error;
    }
    if (Date.now() - began > LONGEST_DELAY_MS) delay = FIRST_DELAY_MS;
    await new Promise((resolve) => setTimeout(resolve, delay));
  }
}

/** Its close code, once it has closed. */
export function closing(socket: WebSocket): Promise<number> {
  return new Promise((resolve) => socket.addEventListener("close", ({ code }) => resolve(code)));
}
