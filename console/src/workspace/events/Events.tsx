import "./events.css";
import { Activity, ChevronRight, Pause, Play } from "lucide-react";
import { memo, useState } from "react";
import { Link, useSearchParams } from "wouter";
import { useGet } from "../../api/queries";
import type { Event } from "../../api/types";
import { t } from "../../i18n";
import { pretty } from "../../lib/json";
import { Button } from "../../ui/actions";
import { Snippet, Time } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { useEvents, useWorkspace } from "../context";
import { summary, wentWrong } from "./summary";

type Page = { items: Event[]; next_cursor: string | null };
type KindOf<T> = T extends `${infer Kind}.${string}` ? Kind : never;

const KINDS = Object.keys({
  agent: 0,
  approval: 0,
  artifact: 0,
  checkpoint: 0,
  command: 0,
  copy: 0,
  desktop: 0,
  file: 0,
  hook: 0,
  mcp_server: 0,
  message: 0,
  mount: 0,
  network: 0,
  process: 0,
  run: 0,
  sandbox: 0,
  session: 0,
  snapshot: 0,
  system: 0,
  task: 0,
  todos: 0,
  tool: 0,
  version: 0,
  workspace: 0,
} satisfies Record<KindOf<Event["type"]>, 0>);
const LATEST = /\/events\/latest$/;

/** One page is in sight at a time, and the feed has it read again, so a flood costs no more than a trickle. */
export default function Events() {
  const [search] = useSearchParams();
  const kind = KINDS.find((each) => each === search.get("kind")) ?? "";
  const before = Number(search.get("before")) || 0;
  return <Log kind={kind} before={before} opened={Number(search.get("event")) || 0} />;
}

const address = (values: Record<string, string | number>) =>
  `?${new URLSearchParams(Object.entries(values).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])))}`;

function Log({ kind, before, opened }: { kind: string; before: number; opened: number }) {
  const { id, feed } = useWorkspace();
  const [, setSearch] = useSearchParams();
  const [hold, setHold] = useState<{ of: string; page: Page | undefined }>();
  const here = address({ kind, before });
  const held = hold?.of === here ? hold.page : undefined;
  const cursor = before || (opened && opened + 1);
  const query = useGet(
    "/workspaces/{workspace}/events/latest",
    { workspace: id, type: kind, cursor, limit: 100 },
    { enabled: !held, fixed: cursor > 0 },
  );
  const page = held ?? query.data;
  const live = !held && !cursor;
  useEvents(() => live && feed.outdate(LATEST));

  function follow(kind: string) {
    setHold(undefined);
    setSearch(address({ kind }));
  }

  /** The list stands still while an event is read. */
  function toggle(seq: number) {
    setHold({ of: here, page });
    setSearch(address({ kind, before, event: seq === opened ? 0 : seq }), { replace: true });
  }

  return (
    <>
      <div className="toolbar">
        <select aria-label={t("Kind")} value={kind} onChange={(event) => follow(event.target.value)}>
          <option value="">{t("All kinds")}</option>
          {KINDS.map((each) => (
            <option key={each}>{each}</option>
          ))}
        </select>
        <span className="grow" />
        <span className={live ? "badge state good" : "badge state"}>{live ? t("Live") : t("Paused")}</span>
        <Button
          icon={live ? Pause : Play}
          onClick={() => (live ? setHold({ of: here, page }) : follow(kind))}
        >
          {live ? t("Pause") : t("Follow")}
        </Button>
      </div>
      <div className="scroll" key={here}>
        <Loaded
          query={{ ...query, data: page?.items }}
          empty={<Empty icon={Activity} title={kind ? t("No events of this kind") : t("No events")} />}
        >
          {(events) => (
            <ol className="events">
              {events.map((each) => (
                <li key={each.seq}>
                  <button type="button" aria-expanded={each.seq === opened} onClick={() => toggle(each.seq)}>
                    <Line event={each} />
                  </button>
                  {each.seq === opened && <Snippet>{pretty(each)}</Snippet>}
                </li>
              ))}
            </ol>
          )}
        </Loaded>
        {page?.next_cursor && (
          <div className="more older">
            <Link className="button" href={`/${address({ kind, before: page.next_cursor })}`}>
              {t("Older events")}
            </Link>
          </div>
        )}
      </div>
    </>
  );
}

const Line = memo(
  ({ event }: { event: Event }) => (
    <>
      <ChevronRight />
      <Time value={event.time} exact />
      <code className={wentWrong(event) ? "bad" : undefined}>{event.type}</code>
      <span className="clip">{summary(event)}</span>
    </>
  ),
  (old, now) => old.event.seq === now.event.seq,
);
