import { Download, Package, Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { call, download } from "../../api/http";
import { usePages } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { bytes } from "../../lib/format";
import { Actions, Button } from "../../ui/actions";
import { confirm, FormDialog } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { Card, Table, Time } from "../../ui/layout";
import { Empty, Loaded, More } from "../../ui/states";
import { changeSettings, useIsAdmin, useMay, useWorkspace } from "../context";

const ROUTE = "/workspaces/{workspace}/artifacts/{artifact}";

export function Artifacts() {
  const { id, workspace } = useWorkspace();
  const list = usePages("/workspaces/{workspace}/artifacts", { workspace: id });
  const isAdmin = useIsAdmin();
  const [editing, setEditing] = useState(false);
  const patterns = workspace.settings.artifacts ?? [];

  function save({ lines = "" }: Record<string, string>) {
    const artifacts = lines.split("\n").map((each) => each.trim());
    return changeSettings(id, { artifacts: artifacts.filter(Boolean) });
  }

  return (
    <div className="scroll">
      <div className="page">
        <Card
          title={t("Artifacts")}
          about={t("Files that match a pattern are kept at the end of each run, and outlive the workspace.")}
          actions={
            isAdmin && (
              <Button icon={Pencil} onClick={() => setEditing(true)}>
                {t("Patterns")}
              </Button>
            )
          }
        >
          {patterns.length > 0 && <code>{patterns.join(" · ")}</code>}
          <Loaded query={list} empty={<Empty icon={Package} title={t("No artifact has been kept")} />}>
            {(artifacts) => (
              <Table head={[t("Path"), t("Size"), "SHA-256", t("Created"), ""]}>
                {artifacts.map((each) => (
                  <Row key={each.id} artifact={each} />
                ))}
              </Table>
            )}
          </Loaded>
          <More of={list} />
        </Card>
      </div>
      {editing && (
        <FormDialog title={t("Artifacts")} verb={t("Save")} submit={save} onClose={() => setEditing(false)}>
          <Field label={t("Patterns")} hint={t("One on each line, such as *.pdf or reports/.")}>
            <textarea name="lines" className="mono" rows={5} defaultValue={patterns.join("\n")} />
          </Field>
        </FormDialog>
      )}
    </div>
  );
}

function Row({ artifact }: { artifact: Schemas["Artifact"] }) {
  const values = { workspace: useWorkspace().id, artifact: artifact.id };
  const mayWrite = useMay("write");
  const name = artifact.path;

  async function remove() {
    const loss = t("This copy is lost for good. The file in the workspace stays.");
    if (await confirm(t("Delete {name}?", { name }), t("Delete"), loss)) await call("delete", ROUTE, values);
  }

  return (
    <tr>
      <td>
        <code>{name}</code>
      </td>
      <td className="nowrap">{bytes(artifact.size)}</td>
      <td className="mono muted" title={artifact.sha256}>
        {artifact.sha256.slice(0, 12)}
      </td>
      <td className="muted">
        <Time value={artifact.created_at} />
      </td>
      <td>
        <Actions>
          <Button
            icon={Download}
            label={t("Download {name}", { name })}
            act={() => download(name.slice(name.lastIndexOf("/") + 1), ROUTE, values)}
          />
          {mayWrite && <Button icon={Trash2} label={t("Delete {name}", { name })} act={remove} />}
        </Actions>
      </td>
    </tr>
  );
}
