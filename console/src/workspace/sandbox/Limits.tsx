import { Pencil } from "lucide-react";
import { useState } from "react";
import { t } from "../../i18n";
import { megabytes, number } from "../../lib/format";
import { Button } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { Card, Table } from "../../ui/layout";
import { Note } from "../../ui/states";
import { changeSettings, useIsAdmin, useWorkspace } from "../context";
import type { Known } from "./surroundings";

const LIMITS = [
  { name: "cpus", title: "CPUs", unit: "", least: 0.01, show: (value: number) => number(value, 2) },
  { name: "memory_mb", title: "Memory", unit: "MB", least: 16, show: megabytes },
  { name: "pids", title: "Processes and threads", unit: "", least: 16, show: number },
  { name: "disk_mb", title: "Disk", unit: "MB", least: 1, show: megabytes },
  { name: "files", title: "Files", unit: "", least: 1, show: number },
  {
    name: "io_mbps",
    title: "Disk speed",
    unit: "MB/s",
    least: 1,
    show: (value: number) => `${megabytes(value)}/s`,
  },
] as const;

export function Limits({ status, inside }: Known) {
  const { settings } = useWorkspace().workspace;
  const isAdmin = useIsAdmin();
  const [editing, setEditing] = useState(false);
  const limits = inside?.limits ?? settings.limits;
  const { disk_mb, files } = inside?.usage ?? {};
  const used: Record<string, number | null | undefined> = { ...status.usage, disk_mb, files };
  return (
    <Card
      title={t("Limits")}
      about={t("Each is for all of the sandbox's commands together.")}
      actions={
        isAdmin && <Button icon={Pencil} label={t("Change the limits")} onClick={() => setEditing(true)} />
      }
    >
      <Table head={[t("Name"), t("In use"), t("Limit")]}>
        {LIMITS.map(({ name, title, show }) => {
          const [use, limit] = [used[name], limits?.[name]];
          const unset = inside ? t("None") : t("Default");
          return (
            <tr key={name}>
              <td>{t(title)}</td>
              <td className="nowrap">{use == null ? "–" : show(use)}</td>
              <td className={limit == null ? "muted" : "nowrap"}>
                {status.enforced[name] ? (limit == null ? unset : show(limit)) : t("Not enforced")}
                {name === "io_mbps" && limit != null && !status.enforced.io_mbps_cached_writes && (
                  <small>{t("not on cached writes")}</small>
                )}
              </td>
            </tr>
          );
        })}
      </Table>
      {editing && <Editor status={status} onClose={() => setEditing(false)} />}
    </Card>
  );
}

function Editor({ status, onClose }: Known & { onClose: () => void }) {
  const { id, workspace } = useWorkspace();
  const [before] = useState(workspace.settings.limits ?? {});

  /** Only what was changed, so that the rest is still inherited from a profile. */
  async function save(fields: Record<string, string>) {
    const changed = LIMITS.map(
      ({ name }) => [name, fields[name] ? Number(fields[name]) : null] as const,
    ).filter(([name, value]) => value !== (before[name] ?? null));
    if (changed.length) await changeSettings(id, { limits: Object.fromEntries(changed) });
  }

  return (
    <FormDialog title={t("Limits")} verb={t("Save")} submit={save} onClose={onClose}>
      <div className="limit-fields">
        {LIMITS.map(({ name, title, unit, least }) => (
          <Field key={name} label={unit ? `${t(title)} (${unit})` : t(title)}>
            <input
              name={name}
              type="number"
              min={least}
              step={name === "cpus" ? "any" : 1}
              defaultValue={before[name] ?? ""}
              disabled={!status.enforced[name] && before[name] == null}
              placeholder={status.enforced[name] ? t("Default") : t("Not enforced")}
            />
          </Field>
        ))}
      </div>
      {status.started_at && (
        <Note tone="warn">{t("The sandbox restarts: its processes end, and /tmp is emptied.")}</Note>
      )}
    </FormDialog>
  );
}
