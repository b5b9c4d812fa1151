/** A workspace's one stream of events, which also tells what must be read again. */

import { call, request } from "../api/http";
import { queries } from "../api/queries";
import { follow, STREAM } from "../api/streams";
import type { Event } from "../api/types";

const GATHER_MS = 150;
const LATEST = "/workspaces/{workspace}/events/latest";

/** By the type of an event, the routes whose answers it may have changed. */
const OUTDATES: [RegExp, RegExp][] = [
  [/^(workspace|sandbox|copy|system)\./, /^\/(sandboxes|workspaces\/\{workspace\}($|\/catalog|\/versions))/],
  [/^(task|checkpoint)/, /^\/sandboxes\/\{sandbox\}$/],
  [/^(snapshot|version|artifact)\./, /\{workspace\}\/(snapshots$|versions|artifacts)/],
  [/^(command|process)\./, /\/(processes|ports)$/],
  [/^network\./, /\/network$/],
  [/^desktop\./, /\/desktop$/],
  [/^mcp_server\./, /\/(catalog|mcp-servers)$/],
  [/^approval\./, /^\/approvals|\/runs$/],
  [/^(run|session|agent)\./, /\/(sessions|runs)$/],
  [/^message\.completed/, /\/runs$/],
];

type Key = readonly unknown[];
type Fit = (key: Key) => boolean;

export class Feed {
  #listeners = new Set<(event: Event) => void>();
  #outdated = new Map<string, Fit>();
  #reading: Promise<void> | undefined;

  constructor(private workspace: string) {}

  listen(listener: (event: Event) => void) {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** From the log's end on, with no gap and no repeat. */
  run(signal: AbortSignal) {
    const { workspace } = this;
    let after: number | undefined;
    const open = async (signal: AbortSignal) => {
      if (after === undefined) {
        const { items } = await call("get", LATEST, { workspace, limit: 1 });
        after = items[0]?.seq ?? 0;
      }
      // What was read before the first opening may have missed an event, and a deletion has none.
      this.outdate(/./);
      return request(
        "get",
        "/workspaces/{workspace}/events",
        { workspace, after },
        { headers: STREAM, signal },
      );
    };
    const hear = (event: Event) => {
      after = event.seq;
      for (const [types, routes] of OUTDATES) if (types.test(event.type)) this.outdate(routes);
      // To find the events of a rare type the server may go through the whole log.
      const listsIt = ([route, values]: Key) =>
        route === LATEST && event.type.startsWith((values as { type?: string }).type ?? "");
      if (event.type !== "message.delta") this.#mark(event.type, listsIt);
      for (const listener of this.#listeners) listener(event);
    };
    return follow(open, hear, signal);
  }

  /** Has these routes read again soon. A flood of events costs one reading at a time. */
  outdate(routes: RegExp) {
    this.#mark(routes.source, ([route]) => routes.test(route as string));
  }

  #mark(name: string, fits: Fit) {
    this.#outdated.set(name, fits);
    this.#reading ??= this.#readAgain();
  }

  async #readAgain() {
    while (this.#outdated.size) {
      await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
      const due = [...this.#outdated];
      this.#outdated.clear();
      const fits = (key: Key) => due.some(([, each]) => each(key));
      // One that is being read for the first time may have missed the event, and cannot be started over.
      const early = queries.isFetching({ predicate: (each) => fits(each.queryKey) && !each.state.data });
      if (early) for (const each of due) this.#outdated.set(...each);
      const read = queries.invalidateQueries({ predicate: (each) => fits(each.queryKey) });
      await Promise.race([read, new Promise((resolve) => setTimeout(resolve, 1000))]);
    }
    this.#reading = undefined;
  }
}
