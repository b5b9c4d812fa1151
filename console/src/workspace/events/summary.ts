import type { Event } from "../../api/types";
import { t, word } from "../../i18n";
import { duration } from "../../lib/format";
import { place } from "../network/place";

const LONGEST = 300;

/** What a tool's call is about. */
export function gist(values: Record<string, unknown>): string {
  const main = values.command ?? values.url ?? values.pattern ?? values.path;
  return (typeof main === "string" ? main : JSON.stringify(values)).slice(0, LONGEST);
}

export function summary(event: Event): string {
  return (parts(event) ?? []).filter(Boolean).join(" · ").slice(0, LONGEST);
}

export function wentWrong(event: Event): boolean {
  if (event.type === "command.finished") return event.exit_code !== 0;
  if (event.type === "tool.finished") return !event.ok;
  if (event.type === "hook.finished") return event.outcome === "failed";
  if (event.type === "run.finished") return event.status === "failed";
  return /\.(failed|refused|lost)$/.test(event.type);
}

/** The type checker wants a case for every type. One from a newer server has no summary. */
function parts(event: Event): (string | false | null)[] {
  switch (event.type) {
    case "workspace.created":
      return [event.name];
    case "workspace.changed":
      return [event.fields.join(", ")];
    case "sandbox.started":
      return [event.backend];
    case "sandbox.stopped":
    case "copy.evicted":
    case "system.discarded":
    case "desktop.failed":
      return [event.reason];
    case "sandbox.paused":
    case "sandbox.resumed":
      return [event.processes_kept && t("processes kept")];
    case "sandbox.failed":
    case "checkpoint.failed":
    case "run.retrying":
      return [event.error.message];
    case "copy.materialized":
      return [event.set_aside];
    case "copy.lost":
    case "run.warning":
      return [event.message];
    case "snapshot.created":
      return [event.name, word(event.reason), t("{count} change|{count} changes", { count: event.changed })];
    case "snapshot.deleted":
      return [event.snapshot_id];
    case "version.added":
      return [`#${event.number}`, word(event.reason), event.detail];
    case "artifact.kept":
      return [event.path];
    case "task.progress":
      return [word(event.task), event.total ? `${Math.floor((100 * event.done) / event.total)}%` : null];
    case "command.finished":
      return [
        event.signal ?? (Boolean(event.exit_code) && t("exit code {code}", { code: `${event.exit_code}` })),
        event.command,
      ];
    case "process.started":
      return [event.command];
    case "file.changed":
      return [word(event.action), event.source ? `${event.source} → ${event.path}` : event.path];
    case "mount.attached":
      return [event.mount.path, event.mount.description];
    case "mount.synced":
      return [event.url, t("{count} change|{count} changes", { count: event.copied + event.deleted })];
    case "network.connected":
      return [place(event), event.overlay];
    case "network.refused":
    case "network.failed":
      return [!event.reason.includes(place(event)) && place(event), event.reason];
    case "desktop.viewed":
      return [word(event.connected ? "connected" : "disconnected"), event.viewer.user_agent];
    case "desktop.controlled":
      return [word(event.by)];
    case "tool.started":
      return [event.tool, gist(event.arguments)];
    case "tool.finished":
      return [event.tool, duration(event.duration_s), event.text];
    case "hook.finished":
      return [event.hook, word(event.outcome), event.subject, event.detail];
    case "mcp_server.ready":
      return [event.name, t("{count} tool|{count} tools", { count: event.tools })];
    case "mcp_server.failed":
      return [event.name, event.error];
    case "approval.requested":
      return [event.tool, event.cause];
    case "approval.decided":
      return [word(event.status), event.reason];
    case "run.delegated":
    case "agent.switched":
      return [event.agent];
    case "todos.changed":
      return event.todos.map((each) => each.content);
    case "message.delta":
      return [event.text];
    case "message.completed":
      return [
        t("{input} tokens in, {output} out", {
          input: event.usage.input_tokens,
          output: event.usage.output_tokens,
        }),
      ];
    case "run.finished":
      return [word(event.status), event.error?.message ?? event.output];
    case "run.queued":
    case "run.started":
    case "run.steered":
      return [event.run_id];
    case "session.compacted":
    case "session.rewound":
    case "session.deleted":
      return [event.session_id];
    case "desktop.started":
      return [];
  }
}
