import { Eraser, Trash2 } from "lucide-react";
import { useLocation } from "wouter";
import { call } from "../../api/http";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Card } from "../../ui/layout";
import { remove } from "../../workspaces/Workspaces";
import { useMay, useWorkspace } from "../context";

export function Deletion() {
  const { id, workspace, status } = useWorkspace();
  const [, navigate] = useLocation();
  const [mayExecute, mayCreate, mayWrite] = [useMay("execute"), useMay("create"), useMay("write")];

  async function evict() {
    const loss = t(
      "Its processes, /tmp, ~/.cache and any installed system packages are lost. The workspace's files stay.",
    );
    if (!(await confirm(t("Delete the sandbox?"), t("Delete"), loss))) return;
    await call("delete", "/sandboxes/{sandbox}", { sandbox: id });
  }

  return (
    <>
      {mayExecute && status?.state !== "stored" && (
        <Card
          title={t("Delete the sandbox")}
          about={t("This frees its room on the disk. The next use makes a new one, with the same files.")}
          actions={
            <Button icon={Eraser} act={evict}>
              {t("Delete sandbox")}
            </Button>
          }
        />
      )}
      {mayCreate && mayWrite && (
        <div className="final">
          <Card
            title={t("Delete the workspace")}
            about={t("This cannot be undone. Only its artifacts are kept, for a time.")}
            actions={
              <Button
                kind="danger"
                icon={Trash2}
                act={async () => (await remove(workspace)) && navigate("~/console/workspaces")}
              >
                {t("Delete workspace")}
              </Button>
            }
          />
        </div>
      )}
    </>
  );
}
