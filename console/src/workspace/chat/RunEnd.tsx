import { FileDiff, RotateCw, Undo2 } from "lucide-react";
import { useState } from "react";
import { call } from "../../api/http";
import { usePages } from "../../api/queries";
import { t } from "../../i18n";
import { duration, number } from "../../lib/format";
import { Button } from "../../ui/actions";
import { Differences } from "../../ui/Diff";
import { confirm, Dialog } from "../../ui/dialogs";
import { Table } from "../../ui/layout";
import { Failure, Loaded, More, Note, State } from "../../ui/states";
import { useMay } from "../context";
import { isUnsent, putInComposer } from "./Composer";
import type { Message, Run } from "./history";

type Props = { run: Run; messages: Message[]; last: boolean; idle: boolean };

/** Beneath a run that has ended, or has yet to begin. */
export function RunEnd({ run, messages, last, idle }: Props) {
  const [showing, setShowing] = useState<"steps" | "changes">();
  const close = () => setShowing(undefined);
  const replies = messages.filter((each) => each.usage);
  const { id: run_id, usage, started_at, finished_at } = run;
  const mayDrive = useMay("execute") && !run.parent_run_id;
  const mayRewind = useMay("write") && mayDrive;
  if (!finished_at) {
    return (
      <footer className="row">
        <State value={run.status} />
        {mayDrive && (
          <Button kind="quiet" act={() => call("post", "/runs/{run_id}/cancel", { run_id })}>
            {t("Cancel")}
          </Button>
        )}
      </footer>
    );
  }
  const facts = [
    t("{count} step|{count} steps", { count: replies.length }),
    t("{input} tokens in, {output} out", { input: usage.input_tokens, output: usage.output_tokens }),
    duration((Date.parse(finished_at) - Date.parse(started_at ?? finished_at)) / 1000),
  ];
  return (
    <>
      {run.warnings.map((each) => (
        <Note key={each} tone="warn">
          <p>{each}</p>
        </Note>
      ))}
      <Failure error={run.error} />
      <footer className="row">
        {run.status !== "completed" && <State value={run.status} />}
        <Button
          kind="quiet"
          title={t("Steps")}
          disabled={!replies.length}
          onClick={() => setShowing("steps")}
        >
          {facts.join(" · ")}
        </Button>
        <Button kind="quiet" icon={FileDiff} onClick={() => setShowing("changes")}>
          {t("Changes")}
        </Button>
        {mayRewind && idle && (
          <Button kind="quiet" icon={Undo2} act={() => rewind(run, messages[0])}>
            {t("Rewind")}
          </Button>
        )}
        {mayDrive && last && run.status !== "completed" && (
          <Button kind="quiet" icon={RotateCw} act={() => call("post", "/runs/{run_id}/retry", { run_id })}>
            {t("Retry")}
          </Button>
        )}
      </footer>
      {showing === "steps" && <Steps replies={replies} onClose={close} />}
      {showing === "changes" && <Changes run_id={run_id} onClose={close} />}
    </>
  );
}

function Steps({ replies, onClose }: { replies: Message[]; onClose: () => void }) {
  return (
    <Dialog title={t("Steps")} wide onClose={onClose}>
      <Table head={[t("Step"), t("Model"), t("Calls"), t("Tokens in"), t("Cached"), t("Tokens out")]}>
        {replies.map(({ id, model, tool_calls, usage }, place) => (
          <tr key={id}>
            <td>{place + 1}</td>
            <td>{model}</td>
            <td>{tool_calls.map((each) => each.name).join(", ") || "–"}</td>
            <td>{number(usage?.input_tokens ?? 0)}</td>
            <td>{number(usage?.cache_read_tokens ?? 0)}</td>
            <td>{number(usage?.output_tokens ?? 0)}</td>
          </tr>
        ))}
      </Table>
    </Dialog>
  );
}

function Changes({ run_id, onClose }: { run_id: string; onClose: () => void }) {
  const changes = usePages("/runs/{run_id}/diff", { run_id, limit: 200 });
  return (
    <Dialog title={t("Changes")} wide onClose={onClose}>
      <Loaded query={changes} empty={<p className="muted">{t("This run changed no file.")}</p>}>
        {(all) => <Differences of={all} />}
      </Loaded>
      <More of={changes} />
    </Dialog>
  );
}

/** The message goes back into the composer, since one rewinds in order to put it another way. */
async function rewind({ id, session_id }: Run, first: Message | undefined) {
  const ask = (more: { dry_run?: boolean; force: boolean }) =>
    call("post", "/sessions/{session_id}/rewind", { session_id, body: { run: id, ...more } });
  const { run_ids, files, conflicts } = await ask({ dry_run: true, force: true });
  const detail = (
    <>
      <p>
        {t("{count} run leaves the conversation.|{count} runs leave the conversation.", {
          count: run_ids.length,
        })}{" "}
        {files.length > 0 && t("These files are put back. A snapshot is taken first.")}
      </p>
      {files.length > 0 && <Differences of={files} />}
      {conflicts.length > 0 && (
        <Note tone="warn">
          <p>
            {t("Others have changed these too, and their changes would be lost: {paths}", {
              paths: conflicts.join(", "),
            })}
          </p>
        </Note>
      )}
    </>
  );
  if (!(await confirm(t("Rewind to before this run?"), t("Rewind"), detail))) return;
  await ask({ force: conflicts.length > 0 });
  if (first?.role === "user" && !isUnsent(session_id)) putInComposer(session_id, first.content);
}
