/** Ways to take a state elsewhere. `snapshot` is an id, or `now`. */

import { Download, GitFork } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { call, download } from "../../api/http";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Checkbox, Field } from "../../ui/forms";
import { useMay, useWorkspace } from "../context";

const FORMATS = ["tar.gz", "tar.zst", "tar", "zip"] as const;

export function Export({ snapshot }: { snapshot: string }) {
  const { id, workspace } = useWorkspace();
  const [open, setOpen] = useState(false);

  function save(fields: Record<string, string>) {
    const format = fields.format as (typeof FORMATS)[number];
    const values = { workspace: id, snapshot, format };
    return download(`${workspace.name}.${format}`, "/workspaces/{workspace}/export", values);
  }

  return (
    <>
      <Button icon={Download} onClick={() => setOpen(true)}>
        {t("Export")}
      </Button>
      {open && (
        <FormDialog title={t("Export")} verb={t("Download")} submit={save} onClose={() => setOpen(false)}>
          <Field
            label={t("Format")}
            hint={t("Tar keeps all that a snapshot does. Zip loses hard links and exact times.")}
          >
            <select name="format">
              {FORMATS.map((each) => (
                <option key={each}>{each}</option>
              ))}
            </select>
          </Field>
        </FormDialog>
      )}
    </>
  );
}

export function Fork({ snapshot, hasSystem }: { snapshot: string; hasSystem?: boolean }) {
  const { id } = useWorkspace();
  const [, navigate] = useLocation();
  const [open, setOpen] = useState(false);

  async function fork({ name, system }: Record<string, string>) {
    const body = { snapshot, name: name?.trim() || null, system: Boolean(system) };
    const made = await call("post", "/workspaces/{workspace}/fork", { workspace: id, body });
    navigate(`~/console/workspaces/${made.id}/history`);
  }

  if (!useMay("create")) return null;
  return (
    <>
      <Button icon={GitFork} onClick={() => setOpen(true)}>
        {t("Fork")}
      </Button>
      {open && (
        <FormDialog title={t("Fork")} verb={t("Create")} submit={fork} onClose={() => setOpen(false)}>
          <Field label={t("Name")} hint={t("A new workspace, with these files and this one's settings.")}>
            <input name="name" placeholder={t("Optional")} autoComplete="off" />
          </Field>
          {hasSystem && <Checkbox name="system" label={t("Also the container's system")} defaultChecked />}
        </FormDialog>
      )}
    </>
  );
}
