/** Server-sent events that mend themselves. */

import { createParser } from "eventsource-parser";
import { ApiError } from "./http";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 5000;
const SILENCE_MS = 45_000; // the server pings every 15 s
const SEATS = 4;
const GLANCE_MS = 500;
const BETWEEN_GLANCES_MS = 2000;

export const STREAM = { Accept: "text/event-stream" };

/**
 * Follows what `open` gives until `signal` aborts, and opens it again whenever it ends.
 *
 * A browser has six connections to a server for all its tabs. So a tab that is out of sight lets go of its own,
 * and a stream that finds no seat among those in sight only glances, now and then.
 */
export async function follow<T>(
  open: (signal: AbortSignal) => Promise<Response | undefined>,
  hear: (event: T) => void,
  signal: AbortSignal,
) {
  for (let delay = FIRST_DELAY_MS; !signal.aborted; delay = Math.min(2 * delay, LONGEST_DELAY_MS)) {
    const attempt = new AbortController();
    const end = () => attempt.abort();
    signal.addEventListener("abort", end, { signal: attempt.signal });
    document.addEventListener("visibilitychange", end, { signal: attempt.signal });
    try {
      const stays = !document.hidden && (await seated(attempt.signal));
      const response = document.hidden ? undefined : await open(attempt.signal);
      if (response?.body) {
        if (!stays) setTimeout(end, GLANCE_MS);
        await read(response.body, hear, end);
        if (!stays) await new Promise((resolve) => setTimeout(resolve, BETWEEN_GLANCES_MS));
        delay = FIRST_DELAY_MS;
      }
    } catch (error) {
      if (!(error instanceof ApiError || attempt.signal.aborted)) throw error;
    }
    await pause(delay, attempt.signal);
    end();
  }
}

/** Takes one of the seats that all windows share, until `signal` aborts. Only a secure page has locks. */
async function seated(signal: AbortSignal): Promise<boolean> {
  const left = new Promise((resolve) => signal.addEventListener("abort", resolve));
  for (let seat = 0; navigator.locks && seat < SEATS; seat++) {
    const taken = await new Promise((resolve) =>
      navigator.locks.request(`roost.stream.${seat}`, { ifAvailable: true }, (lock) => {
        resolve(lock);
        return lock && left;
      }),
    );
    if (taken) return true;
  }
  return !navigator.locks;
}

async function read<T>(
  body: ReadableStream<Uint8Array<ArrayBuffer>>,
  hear: (event: T) => void,
  giveUp: () => void,
) {
  const parser = createParser({ onEvent: ({ event, data }) => event === "error" || hear(JSON.parse(data)) });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (;;) {
    const silence = setTimeout(giveUp, SILENCE_MS);
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    clearTimeout(silence);
    if (value === undefined) return;
    parser.feed(value);
  }
}

function pause(ms: number, signal: AbortSignal) {
  return new Promise((resolve) => {
    setTimeout(resolve, signal.aborted ? 0 : ms);
    signal.addEventListener("abort", resolve);
  });
}
