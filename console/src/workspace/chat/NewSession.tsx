import { ArrowLeft, MessageSquare } from "lucide-react";
import { useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { call } from "../../api/http";
import { useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Field } from "../../ui/forms";
import { Empty, Failure, Note } from "../../ui/states";
import { useWorkspace } from "../context";
import { Composer } from "./Composer";

const TITLE = 60;

export function NewSession() {
  const { id, workspace } = useWorkspace();
  const [, navigate] = useLocation();
  const [options, setOptions] = useState<Schemas["NewSession"]>({});
  const [choosing, setChoosing] = useState(false);
  const system = useGet("/system", {}).data;
  const catalog = useGet(
    "/workspaces/{workspace}/catalog",
    { workspace: id },
    { enabled: choosing, wakes: id },
  );
  const opened = useRef<{ id: string; options: object }>(undefined); // kept for a second try at the message

  async function send(body: Schemas["NewMessage"]) {
    if (opened.current?.options !== options) {
      const title = [...body.content.trim().replace(/\s+/g, " ")].slice(0, TITLE).join("") || null;
      const session = await call("post", "/workspaces/{workspace}/sessions", {
        workspace: id,
        body: { ...options, title },
      });
      opened.current = { id: session.id, options };
    }
    await call("post", "/sessions/{session_id}/messages", { session_id: opened.current.id, body });
    navigate(`/${opened.current.id}`);
  }

  const choice = (name: "agent" | "model", among: { name: string }[] = []) => (
    <select
      value={options[name] ?? ""}
      onChange={({ target }) => setOptions({ ...options, [name]: target.value || null })}
    >
      <option value="">{t("Default")}</option>
      {among.map((each) => (
        <option key={each.name}>{each.name}</option>
      ))}
    </select>
  );

  return (
    <>
      <div className="narrow">
        <div className="toolbar">
          <BackToSessions />
        </div>
      </div>
      <Empty icon={MessageSquare} title={t("What should the agent do?")}>
        <p>{t("It works in this workspace's sandbox, and each of its changes can be taken back.")}</p>
      </Empty>
      <div className="reading stack">
        {system?.model === null && !workspace.settings.models.default && (
          <Note tone="warn">
            <p>{t("The server has no model, so only one that the workspace declares can answer.")}</p>
            <Link href="~/console/connect">{t("Connect a model")}</Link>
          </Note>
        )}
        <details className="options" onToggle={(event) => setChoosing(event.currentTarget.open)}>
          <summary>{t("Options")}</summary>
          <div>
            <Field label={t("Agent")}>
              {choice(
                "agent",
                catalog.data?.agents.filter((each) => each.mode !== "subagent"),
              )}
            </Field>
            <Field label={t("Model")}>{choice("model", catalog.data?.models)}</Field>
            <Field label={t("Works on")}>
              <select onChange={({ target }) => setOptions({ ...options, scope: target.value as "shared" })}>
                <option value="shared">{t("The workspace's files")}</option>
                <option value="session">{t("A private fork")}</option>
                <option value="run">{t("A new fork for each run")}</option>
              </select>
            </Field>
          </div>
          <Failure error={catalog.error} />
        </details>
      </div>
      <Composer place={id} send={send} />
    </>
  );
}

export function BackToSessions() {
  return (
    <Link href="/" className="button quiet icon" aria-label={t("Sessions")}>
      <ArrowLeft />
    </Link>
  );
}
