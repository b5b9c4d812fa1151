/** A session's messages, and the reply that is being written. */

import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useMemo, useState } from "react";
import { call } from "../../api/http";
import { queries } from "../../api/queries";
import type { Event, Schemas } from "../../api/types";
import { useEvents, useWorkspace } from "../context";

export type Message = Schemas["Message"];
export type Run = Schemas["Run"];
type Page = { cursor: string | null; items: Message[] };

const ROUTE = "/sessions/{session_id}/messages";
const PAGE = 100;

/** Short of a rewind, nothing before the model's last reply changes, so only the rest is read again. */
export function useMessages(session_id: string, runs: Run[]) {
  const { feed } = useWorkspace();
  const query = useQuery({
    queryKey: [ROUTE, { session_id }, runs.filter((run) => run.rewound).length],
    async queryFn({ queryKey }) {
      const known = queries.getQueryData<Page[]>(queryKey) ?? [];
      const open = known.findLastIndex((page) => page.items.some((each) => each.role === "assistant"));
      const pages = known.slice(0, Math.max(open, 0));
      let cursor = known[open]?.cursor ?? null;
      do {
        const { items, next_cursor } = await call("get", ROUTE, { session_id, cursor, limit: PAGE });
        pages.push({ cursor, items });
        cursor = next_cursor;
      } while (cursor);
      return pages;
    },
    placeholderData: keepPreviousData,
    // A tool's result is stored just after its event.
    refetchInterval: runs.some((run) => run.status === "running") && 2000,
  });
  useEvents((event) => {
    if (event.session_id === session_id && event.type !== "message.delta") feed.outdate(MESSAGES);
  });
  const data = useMemo(() => query.data?.flatMap((page) => page.items), [query.data]);
  return { data, error: query.error, refetch: query.refetch };
}

const MESSAGES = /\/messages$/;

export type Draft = { id: string; run: string | null; text: string; trouble?: string };

/** Whoever comes in the middle of a reply gets its beginning from the log. */
export function useDraft(session: string): Draft | undefined {
  const { id } = useWorkspace();
  const [events, setEvents] = useState<Event[]>([]);

  useEvents((event) => {
    if (event.session_id !== session) return;
    if (event.type === "message.delta" || event.type === "run.retrying")
      setEvents((old) => ofTheLatest([...old, event]));
  });
  useEffect(() => {
    const merge = ({ items }: { items: Event[] }) =>
      setEvents((live) => {
        const earlier = items.filter(
          (each) => each.session_id === session && each.seq < (live[0]?.seq ?? Infinity),
        );
        return ofTheLatest([...earlier.toReversed(), ...live]);
      });
    const values = { workspace: id, type: "message.delta", limit: 1000 };
    call("get", "/workspaces/{workspace}/events/latest", values).then(merge, () => {}); // it shows once it is whole
  }, [id, session]);

  const last = events.at(-1);
  if (last?.type === "run.retrying")
    return { id: "", run: last.run_id, text: "", trouble: last.error.message };
  const text = events.map((each) => (each.type === "message.delta" ? each.text : "")).join("");
  return last && { id: replyOf(last), run: last.run_id, text };
}

const replyOf = (event: Event | undefined) => (event?.type === "message.delta" ? event.message_id : "");

function ofTheLatest(events: Event[]): Event[] {
  const latest = replyOf(events.at(-1));
  return events.filter((each) => replyOf(each) === latest);
}
