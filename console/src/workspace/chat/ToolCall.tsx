import { Check, Circle, CircleCheck, CircleDot, Clock, LoaderCircle, X } from "lucide-react";
import { memo, useMemo, useState } from "react";
import { Link } from "wouter";
import { useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t, word } from "../../i18n";
import { patchBetween } from "../../lib/patches";
import { Patch } from "../../ui/Diff";
import { useWorkspace } from "../context";
import { Arguments } from "../Waiting";
import type { Message } from "./history";
import { Images } from "./Images";

type Given = Record<string, unknown>;
type Delegated = Schemas["RunDelegated"];
type Props = { call: Schemas["ToolCall"]; result: Message | undefined; live: boolean };

const TELLING = ["action", "command", "pattern", "path", "url", "query", "agent", "name"];

export const ToolCall = memo(function ToolCall({ call, result, live }: Props) {
  const given = useMemo(() => parsed(call.arguments), [call]);
  const [open, setOpen] = useState(call.name === "edit");
  const state = result?.ok == null ? (result && live ? "running" : "pending") : result.ok ? "ok" : "failed";
  const Icon = { running: LoaderCircle, pending: Clock, ok: Check, failed: X }[state];
  const gist = TELLING.map((name) => given[name]).filter((each) => typeof each === "string");
  if (call.name === "todo" && result?.ok) return <Todos of={given.todos as Schemas["Todo"][]} />;
  return (
    <>
      <details
        className={`call ${state}`}
        open={open}
        onToggle={(event) => setOpen(event.currentTarget.open)}
      >
        <summary>
          <Icon role="img" aria-label={word(state)} />
          <strong>{call.name}</strong>
          <code className="clip">{gist.join(" ").slice(0, 300)}</code>
        </summary>
        {open && <Details name={call.name} given={given} result={result} />}
      </details>
      {result && call.name === "delegate" && <Subagent of={result} />}
      {result && <Images of={result} name={call.name === "read" ? t("Image") : t("Screenshot")} />}
    </>
  );
});

function Details({ name, given, result }: { name: string; given: Given; result: Message | undefined }) {
  const [before, after] =
    name === "edit" ? [given.old_string, given.new_string] : ["", name === "write" && given.content];
  const patch = useMemo(
    () => (typeof before === "string" && typeof after === "string" ? patchBetween(before, after) : ""),
    [before, after],
  );
  return (
    <>
      {patch ? (
        <Patch text={patch.replace(/^@@.*\n/, "").replace(/^@@.*/gm, "…")} />
      ) : (
        <Arguments of={given} />
      )}
      {result?.content && !(patch && result.ok) && <pre className="output">{result.content}</pre>}
    </>
  );
}

/** Its session is in no list, and only the log tells which it is. */
function Subagent({ of }: { of: Message }) {
  const values = { workspace: useWorkspace().id, type: "run.delegated", limit: 1000 };
  const events = useGet("/workspaces/{workspace}/events/latest", values).data?.items as
    | Delegated[]
    | undefined;
  const found = events?.find((each) => each.run_id === of.run_id && each.call_id === of.tool_call_id);
  return found && <Link href={`/${found.child_session_id}`}>{t("Open the subagent's conversation")}</Link>;
}

function Todos({ of }: { of: Schemas["Todo"][] }) {
  return (
    <ul className="todos">
      {of.map(({ content, status = "pending" }) => {
        const Icon = { pending: Circle, in_progress: CircleDot, completed: CircleCheck }[status];
        return (
          <li key={content} className={status}>
            <Icon role="img" aria-label={word(status)} />
            {content}
          </li>
        );
      })}
    </ul>
  );
}

/** A model may have written anything at all. */
function parsed(text: string): Given {
  try {
    const value = JSON.parse(text);
    if (value?.constructor === Object) return value;
  } catch {}
  return { arguments: text };
}
