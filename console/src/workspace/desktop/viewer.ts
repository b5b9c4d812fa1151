/** noVNC, on a connection that mends itself. */

import RFB from "@novnc/novnc";
import { call, socket } from "../../api/http";
import { closing, stayConnected } from "../../api/sockets";

/** The close code of a viewer that was closed on request. */
const DISMISSED = 4000;

type Listeners = {
  /** With nothing when the connection is lost. */
  onScreen: (screen: RFB | undefined) => void;
  onCopied: (text: string) => void;
};

/** Starts the desktop and shows it in `host`, until this viewer is dismissed or `signal` aborts. */
export function view(host: HTMLElement, sandbox: string, listeners: Listeners, signal: AbortSignal) {
  async function connect() {
    await call("post", "/sandboxes/{sandbox}/desktop/start", { sandbox });
    if (signal.aborted) return "over";
    const line = socket("/sandboxes/{sandbox}/desktop/vnc", { sandbox });
    const screen = new RFB(host, line);
    Object.assign(screen, { viewOnly: true, scaleViewport: true, background: "none" });
    screen.addEventListener("connect", () => listeners.onScreen(screen));
    screen.addEventListener("clipboard", (event) => listeners.onCopied((event as CustomEvent).detail.text));
    const leave = () => screen.disconnect();
    signal.addEventListener("abort", leave);
    screen.addEventListener("disconnect", () => signal.removeEventListener("abort", leave));
    const code = await closing(line);
    listeners.onScreen(undefined);
    return code === DISMISSED ? "over" : "lost";
  }
  return stayConnected(sandbox, connect, signal);
}
