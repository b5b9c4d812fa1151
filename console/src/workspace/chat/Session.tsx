import { FoldVertical, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { call } from "../../api/http";
import { useAll, useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Loaded } from "../../ui/states";
import { useMay } from "../context";
import { Composer } from "./Composer";
import { Conversation, type Steer } from "./Conversation";
import { type Run, useMessages } from "./history";
import { BackToSessions } from "./NewSession";

export function Session({ id }: { id: string }) {
  const [, navigate] = useLocation();
  const session = useGet("/sessions/{session_id}", { session_id: id }, { fixed: true }).data;
  const runs = useAll("/sessions/{session_id}/runs", { session_id: id, limit: 1000 });
  const mayExecute = useMay("execute");
  const closed = Boolean(session?.parent_run_id); // a subagent's, which only its parent drives

  async function remove() {
    const loss = t(
      "Its runs are cancelled and its messages are lost. The workspace's files stay, but not those of a private fork.",
    );
    if (!(await confirm(t("Delete this session?"), t("Delete"), loss))) return;
    navigate("/"); // first, or its messages would be asked for once more
    await call("delete", "/sessions/{session_id}", { session_id: id });
  }

  return (
    <>
      <div className="toolbar">
        <span className="narrow">
          <BackToSessions />
        </span>
        <h2 className="grow clip">{session && (session.title ?? t("Untitled"))}</h2>
        {session?.agent && <span className="badge">{session.agent}</span>}
        {session?.scope === "session" && (
          <Link className="badge" href={`~/console/workspaces/${session.sandbox_id}/files`}>
            {t("A private fork")}
          </Link>
        )}
        {mayExecute && !closed && (
          <>
            <Button
              icon={FoldVertical}
              label={t("Compact")}
              title={t("Replaces what the model sees of the history with a summary")}
              act={() => call("post", "/sessions/{session_id}/compact", { session_id: id })}
            />
            <Button icon={Trash2} label={t("Delete the session")} act={remove} />
          </>
        )}
      </div>
      <Loaded query={runs}>{(all) => <Talk id={id} runs={all} closed={closed} />}</Loaded>
    </>
  );
}

function Talk({ id, runs, closed }: { id: string; runs: Run[]; closed: boolean }) {
  const messages = useMessages(id, runs);
  const [steers, setSteers] = useState<Steer[]>([]);
  const current = runs.find((run) => !run.finished_at);

  async function send(body: Schemas["NewMessage"]) {
    const accepted = await call("post", "/sessions/{session_id}/messages", { session_id: id, body });
    if (accepted.run_id === current?.id) setSteers((old) => [...old, { ...accepted, content: body.content }]);
  }

  return (
    <>
      <Loaded query={messages}>
        {(all) => <Conversation session={id} messages={all} runs={runs} steers={steers} />}
      </Loaded>
      {!closed && (
        <Composer
          place={id}
          send={send}
          stop={current && (() => call("post", "/runs/{run_id}/cancel", { run_id: current.id }))}
        />
      )}
    </>
  );
}
