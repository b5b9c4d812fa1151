import { ArrowDown, LoaderCircle } from "lucide-react";
import { Fragment, useDeferredValue, useMemo, useRef, useState } from "react";
import { useAll } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { Waiting } from "../Waiting";
import { type Message, type Run, useDraft } from "./history";
import { Markdown } from "./Markdown";
import { RunEnd } from "./RunEnd";
import { Said } from "./Said";
import { ToolCall } from "./ToolCall";

/** A message that is on its way into a running run. */
export type Steer = Schemas["Accepted"] & { content: string };
type Props = { session: string; messages: Message[]; runs: Run[]; steers: Steer[] };

const AT_ONCE = 60;
const NEAR_PX = 600;

/** Only the latest messages are rendered, and more as one scrolls up. The column is reversed, so it keeps to its end. */
export function Conversation({ session, messages, runs, steers }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const [from, setFrom] = useState<number>(); // fixed while one reads earlier ones
  const start = from ?? Math.max(messages.length - AT_ONCE, 0);
  const earlier = () => setFrom(Math.max(start - AT_ONCE, 0));

  const byRun = useMemo(() => {
    const found = new Map<string, number[]>();
    for (const [place, { run_id }] of messages.entries())
      found.get(run_id)?.push(place) ?? found.set(run_id, [place]);
    return found;
  }, [messages]);

  function onScroll({ scrollTop, scrollHeight, clientHeight }: HTMLElement) {
    if (scrollTop > -50) setFrom(undefined);
    else if (scrollHeight + scrollTop - clientHeight < NEAR_PX) earlier();
    else setFrom(start);
  }

  function row(place: number, run: Run) {
    const message = messages[place] as Message;
    if (message.role === "tool") return null;
    const results = messages.slice(place + 1, place + 1 + message.tool_calls.length);
    return (
      <Fragment key={message.id}>
        <Said message={message} />
        {message.tool_calls.map((call) => (
          <ToolCall
            key={call.id}
            call={call}
            result={results.find((each) => each.tool_call_id === call.id)}
            live={run.status === "running"}
          />
        ))}
      </Fragment>
    );
  }

  const kept = runs.filter((run) => !run.rewound);
  const current = kept.find((run) => !run.finished_at);
  return (
    <div className="conversation" ref={scroller} onScroll={(event) => onScroll(event.currentTarget)}>
      <div className="reading" role="log" aria-label={t("Conversation")} aria-busy={Boolean(current)}>
        {start > 0 && (
          <Button kind="quiet" onClick={earlier}>
            {t("Show earlier messages")}
          </Button>
        )}
        {kept.map((run) => {
          const places = byRun.get(run.id) ?? [];
          if ((places.at(-1) ?? -1) < start) return null;
          return (
            <article key={run.id} className={run.status === "queued" && run !== current ? "queued" : ""}>
              {places.filter((place) => place >= start).map((place) => row(place, run))}
              {run === current ? (
                <Underway session={session} run={run} messages={messages} steers={steers} />
              ) : (
                <RunEnd
                  run={run}
                  messages={places.map((place) => messages[place] as Message)}
                  last={run === kept.at(-1)}
                  idle={!current}
                />
              )}
            </article>
          );
        })}
        {from !== undefined && (
          <Button
            icon={ArrowDown}
            label={t("Go to the end")}
            onClick={() => scroller.current?.scrollTo({ top: 0 })}
          />
        )}
      </div>
    </div>
  );
}

function Underway({ session, run, messages, steers }: Omit<Props, "runs"> & { run: Run }) {
  const draft = useDraft(session);
  const approvals = useAll("/approvals", { session, status: "pending" }).data ?? [];
  const isRecorded = (id: string) => messages.some((each) => each.id === id);
  const own = draft?.run === run.id && !isRecorded(draft.id) ? draft : undefined;
  const text = useDeferredValue(own?.text);
  return (
    <>
      {own && text && <Markdown text={text} />}
      {approvals.map((each) => (
        <Waiting key={each.id} approval={each} />
      ))}
      {!approvals.length && (
        <small className="row">
          <LoaderCircle />
          {own?.trouble ? t("Asking the model again: {message}", { message: own.trouble }) : t("Working…")}
        </small>
      )}
      {steers
        .filter((each) => each.run_id === run.id && !isRecorded(each.message_id))
        .map((each) => (
          <div key={each.message_id} className="bubble queued">
            {each.content}
            <small>{t("Joins the run at its next step")}</small>
          </div>
        ))}
    </>
  );
}
