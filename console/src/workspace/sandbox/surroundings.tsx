/** What commands find around them. `inside` is known only while the sandbox runs. */

import { ShieldCheck, ShieldOff } from "lucide-react";
import type { Schemas } from "../../api/types";
import { t, word } from "../../i18n";
import { Card, Facts, Table, Time } from "../../ui/layout";
import { useWorkspace } from "../context";

export type Known = { status: Schemas["SandboxStatus"]; inside?: Schemas["LiveEnvironment"] };

const code = (text: string | null | undefined) => text && <code>{text}</code>;

export function Overview({ status, inside }: Known) {
  const { settings, attach, expires_at } = useWorkspace().workspace;
  const devices = status.started_at ? status.devices : settings.devices;
  return (
    <div className="columns">
      <Facts
        of={[
          [t("Backend"), [status.backend, settings.computer].filter(Boolean).join(" · ")],
          [t("Container image"), code(status.image)],
          [t("Worker"), code(status.worker)],
          [t("Devices"), code(devices?.join(", ")) || t("None")],
          [t("User"), inside?.user.name],
          [t("Started"), status.started_at && <Time key="started" value={status.started_at} />],
          [t("Expires"), expires_at && <Time key="expires" value={expires_at} />],
        ]}
      />
      <Facts
        of={[
          [t("Workspace"), code(status.paths.workspace)],
          [t("Attached folder"), code(attach)],
          [t("Home"), code(status.paths.home)],
          [t("Temporary files"), code(status.paths.tmp)],
          [t("Skills"), code(status.paths.skills)],
        ]}
      />
    </div>
  );
}

const GUARANTEES = [
  ["filesystem", "Files", "Commands see only the files that they were given."],
  ["processes", "Processes", "They cannot see or signal those outside."],
  ["network", "Network", "Every connection passes the workspace's rules."],
  ["syscalls", "System calls", "The dangerous ones are refused."],
] as const;

export function Isolation({ status }: Known) {
  return (
    <Card
      title={t("Isolation")}
      about={t("What the backend {name} enforces here.", { name: status.backend })}
    >
      {GUARANTEES.map(([kind, title, meaning]) => (
        <div key={kind} className={status.enforced[kind] ? "guarantee good" : "guarantee warn"}>
          {status.enforced[kind] ? <ShieldCheck /> : <ShieldOff />}
          <div>
            {t(title)}
            <small>{status.enforced[kind] ? t(meaning) : t("Not enforced")}</small>
          </div>
        </div>
      ))}
    </Card>
  );
}

export function Mounts({ of }: { of: Schemas["MountInfo"][] }) {
  if (!of.length) return null;
  return (
    <Card title={t("Mounts")}>
      <Table head={[t("Path"), t("Kind"), t("Access"), t("Description")]}>
        {of.map((each) => (
          <tr key={each.path}>
            <td className="mono nowrap">{each.path}</td>
            <td className="nowrap">{word(each.kind)}</td>
            <td className="nowrap">
              {each.writable
                ? each.kept
                  ? t("Writable, kept")
                  : t("Writable, lost at a stop")
                : t("Read-only")}
            </td>
            <td className="muted wordy">{each.description}</td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
