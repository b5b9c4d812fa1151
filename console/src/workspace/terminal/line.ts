/** The WebSocket between an emulator and a terminal in the sandbox. docs/sandbox.md has its protocol. */

import type { Terminal } from "@xterm/xterm";
import { ApiError, call, socket } from "../../api/http";
import { NEVER_WAKE } from "../../api/queries";
import { closing, stayConnected } from "../../api/sockets";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import type { Ending } from "../ending";
import { Backlog } from "./backlog";

const ROUTE = "/sandboxes/{sandbox}/terminal";

/** OpenAPI does not describe WebSockets. */
type Notice =
  | { type: "started"; process_id: string }
  | { type: "omitted"; size: number }
  | ({ type: "exited" } & Ending)
  | { type: "error"; error: Schemas["ErrorDetail"] };

/** The id of a new shell, which runs on without a connection. */
export function startTerminal(sandbox: string): Promise<string> {
  const line = socket(ROUTE, { sandbox });
  return new Promise<string>((resolve, reject) => {
    line.onmessage = ({ data }) => {
      const notice: Notice | undefined = typeof data === "string" ? JSON.parse(data) : undefined;
      if (notice?.type === "started") resolve(notice.process_id);
      if (notice?.type === "error") reject(new ApiError(0, notice.error));
    };
    line.onclose = () => reject(new Error(t("The terminal could not be started.")));
  }).finally(() => line.close());
}

/** Joins the two until the terminal ends, and says how it did. No byte is shown twice. */
export async function attach(
  emulator: Terminal,
  sandbox: string,
  process: string,
  onLost: (lost: boolean) => void,
  signal: AbortSignal,
): Promise<Ending | undefined> {
  const backlog = new Backlog(emulator);
  let line: WebSocket | undefined;
  let ending: Ending | undefined;
  /** How much had been written before this emulator came. */
  let past: number | undefined;

  const send = (data: string | Uint8Array<ArrayBuffer>) =>
    line?.readyState === WebSocket.OPEN && line.send(data);
  const resize = () => send(JSON.stringify({ type: "resize", columns: emulator.cols, rows: emulator.rows }));
  emulator.onResize(resize);
  emulator.onBinary((data) => send(Uint8Array.from(data, (each) => each.charCodeAt(0))));
  emulator.onData((data) => {
    // The emulator answers old questions too, such as where the cursor is, and the shell would take that for keys.
    if (backlog.drawn >= (past ?? 0) || !data.startsWith("\x1b")) send(new TextEncoder().encode(data));
  });
  signal.addEventListener("abort", () => line?.close());

  function hear(notice: Notice) {
    if (notice.type === "started") {
      onLost(false);
      resize();
    } else if (notice.type === "omitted") {
      backlog.skip(notice.size);
    } else if (notice.type === "exited") {
      ending = notice;
      emulator.write("\x1b[?25l"); // hides the cursor
    }
  }

  async function connect() {
    // A browser is not told why a WebSocket is refused, so a plain request goes first.
    const known = await call(
      "get",
      "/sandboxes/{sandbox}/processes/{process}",
      { sandbox, process },
      { headers: NEVER_WAKE },
    );
    if (signal.aborted) return "over";
    past ??= known.stdout_size;
    line = socket(ROUTE, { sandbox, process, offset: backlog.received });
    line.onmessage = ({ data }) =>
      typeof data === "string" ? hear(JSON.parse(data)) : backlog.add(new Uint8Array(data));
    await closing(line);
    onLost(!ending);
    return ending ? "over" : "lost";
  }

  await stayConnected(sandbox, connect, signal);
  return ending;
}
