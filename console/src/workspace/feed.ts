/** A workspace's one stream of events, which also tells what must be read again. */

import { call, request } from "../api/http";
import { queries } from "../api/queries";
import { follow, STREAM } from "../api/streams";
import type { Event } from "../api/types";

const GATHER_MS = 150;

/** By the type of an event, the routes whose answers it may have changed. */
const OUTDATES: [RegExp, RegExp][] = [
  [/^(workspace|sandbox|copy|system)\./, /^\/(sandboxes|workspaces\/\{workspace\}($|\/catalog|\/versions))/],
  [/^(progress|checkpoint)/, /^\/sandboxes\/\{sandbox\}$/],
  [/^(snapshot|version|artifact)\./, /\{workspace\}\/(snapshots$|versions|artifacts)/],
  [/^(command|process)\./, /\/(processes|ports)$/],
  [/^network\./, /\/network$/],
  [/^desktop\./, /\/desktop$/],
  [/^mcp_server\./, /\/(catalog|mcp-servers)$/],
  [/^approval\./, /^\/approvals|\/runs$/],
  [/^(run|session|agent)\./, /\/(sessions|runs)$/],
  [/^message\.completed/, /\/runs$/],
  [/^(?!message\.delta)/, /\/events\/latest$/],
];

export class Feed {
  #listeners = new Set<(event: Event) => void>();
  #outdated = new Set<RegExp>();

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
        const { items } = await call("get", "/workspaces/{workspace}/events/latest", { workspace, limit: 1 });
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
      for (const listener of this.#listeners) listener(event);
    };
    return follow(open, hear, signal);
  }

  /** Has these routes read again soon. A flood of events costs one reading at a time. */
  outdate(routes: RegExp) {
    this.#outdated.add(routes);
    this.#reading ??= this.#readAgain();
  }

  #reading: Promise<void> | undefined;

  async #readAgain() {
    while (this.#outdated.size) {
      await new Promise((resolve) => setTimeout(resolve, GATHER_MS));
      const due = [...this.#outdated];
      this.#outdated.clear();
      const fits = (key: readonly unknown[]) => due.some((routes) => routes.test(key[0] as string));
      // One that is being read for the first time may have missed the event, and cannot be started over.
      const early = queries.isFetching({ predicate: (each) => fits(each.queryKey) && !each.state.data });
      if (early) for (const routes of due) this.#outdated.add(routes);
      const read = queries.invalidateQueries({ predicate: (each) => fits(each.queryKey) });
      await Promise.race([read, new Promise((resolve) => setTimeout(resolve, 1000))]);
    }
    this.#reading = undefined;
  }
}
