import "./sandbox.css";
import { Play, Square } from "lucide-react";
import { call } from "../../api/http";
import { useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { type Text, t } from "../../i18n";
import { Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Card } from "../../ui/layout";
import { Failure, Loaded, Note } from "../../ui/states";
import { useMay, useWorkspace } from "../context";
import { Deletion } from "./Deletion";
import { Limits } from "./Limits";
import { Ports } from "./Ports";
import { Processes } from "./Processes";
import { Isolation, Mounts, Overview } from "./surroundings";
import { Usage } from "./Usage";

type Status = Schemas["SandboxStatus"];

const STATES: Record<Status["state"], Text> = {
  active: "The sandbox is running",
  starting: "Starting the sandbox…",
  stopped: "The sandbox is stopped",
  stored: "There is no sandbox at present",
};

export default function Sandbox() {
  const query = useGet("/sandboxes/{sandbox}", { sandbox: useWorkspace().id }, { every: 2 });
  return (
    <div className="page sandbox">
      <Loaded query={query}>{(status) => <Parts status={status} seenAt={query.dataUpdatedAt} />}</Loaded>
    </div>
  );
}

function Parts({ status, seenAt }: { status: Status; seenAt: number }) {
  const { id: sandbox } = useWorkspace();
  const mayExecute = useMay("execute");
  const live = Boolean(status.started_at);
  const environment = useGet(
    "/sandboxes/{sandbox}/environment",
    { sandbox },
    { enabled: live, wakes: sandbox, every: 30 },
  );
  const inside = live ? environment.data : undefined;

  async function stop() {
    const loss = t("Its processes end, and /tmp is emptied. The workspace's files stay.");
    if (!(await confirm(t("Stop the sandbox?"), t("Stop"), loss))) return;
    await call("post", "/sandboxes/{sandbox}/stop", { sandbox });
  }

  const off = status.state === "stopped" || status.state === "stored";
  return (
    <>
      <Failure error={status.error ?? (live && environment.error)} />
      {status.checkpoint_error && (
        <Note tone="warn">
          <div>
            {t("The latest changes are not in the store yet. They are safe on disk, and Roost keeps trying.")}
            <small>{status.checkpoint_error.message}</small>
          </div>
        </Note>
      )}
      <Card
        title={t(STATES[status.state])}
        about={off && t("The workspace's files are kept, and any use of them starts it.")}
        actions={
          mayExecute &&
          (off ? (
            <Button
              key="start"
              kind="primary"
              icon={Play}
              act={() => call("post", "/sandboxes/{sandbox}/start", { sandbox })}
            >
              {t("Start")}
            </Button>
          ) : (
            <Button key="stop" icon={Square} act={stop}>
              {t("Stop")}
            </Button>
          ))
        }
      >
        <Overview status={status} inside={inside} />
      </Card>
      {live && (
        <>
          <Usage status={status} seenAt={seenAt} inside={inside} />
          <Processes />
          {mayExecute && <Ports />}
        </>
      )}
      <div className="columns">
        <Limits status={status} inside={inside} />
        <Isolation status={status} />
      </div>
      {inside && <Mounts of={inside.mounts} />}
      <Deletion />
    </>
  );
}
