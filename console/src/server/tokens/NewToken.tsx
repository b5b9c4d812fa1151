import { useState } from "react";
import { call } from "../../api/http";
import { useAll } from "../../api/queries";
import { type Text, t, word } from "../../i18n";
import { duration } from "../../lib/format";
import { parsedMapping } from "../../lib/json";
import { FormDialog } from "../../ui/dialogs";
import { Checkbox, Field } from "../../ui/forms";
import { Group, Ticks } from "../../ui/lists";
import { Loaded } from "../../ui/states";
import type { Permission } from "../../workspace/context";
import { SettingsField } from "../fields";

const PERMISSIONS: Record<Permission, Text> = {
  read: "see files, history and conversations",
  write: "change files, and restore snapshots",
  execute: "run commands, tools and agents",
  create: "make workspaces",
  approve: "decide approvals; not for an agent",
};
const DAY_S = 86400;
const LIFETIMES_S = [3600, DAY_S, 7 * DAY_S, 30 * DAY_S, 90 * DAY_S, 365 * DAY_S];

export function NewToken({ onIssued, onClose }: { onIssued: (token: string) => void; onClose: () => void }) {
  const workspaces = useAll("/workspaces", { limit: 1000 });
  const [scope, setScope] = useState("workspaces");
  const [chosen, setChosen] = useState<string[]>([]);
  const [permissions, setPermissions] = useState<Permission[]>(["read"]);

  async function create({ name, label, ttl_s, settings }: Record<string, string>) {
    if (!permissions.length) throw new Error(t("Give it at least one permission."));
    if (!label && !chosen.length && !permissions.includes("create"))
      throw new Error(t("Choose a workspace, or let it create its own."));
    const body = {
      name: name || null,
      ...(label ? { label: label.trim() } : { workspaces: chosen }),
      permissions,
      settings: parsedMapping(t("Settings"), settings),
      ttl_s: ttl_s ? Number(ttl_s) : null,
    };
    onIssued((await call("post", "/tokens", { body })).token);
  }

  return (
    <FormDialog title={t("New token")} verb={t("Create")} submit={create} onClose={onClose}>
      <Field label={t("Name")}>
        <input name="name" placeholder={t("What it is for")} autoComplete="off" />
      </Field>
      <Field label={t("Scope")}>
        <select value={scope} onChange={(event) => setScope(event.target.value)}>
          <option value="workspaces">{t("Chosen workspaces")}</option>
          <option value="label">{t("Whichever workspaces have a label")}</option>
        </select>
      </Field>
      {scope === "label" ? (
        <Field label={t("Label")}>
          <input name="label" className="mono" required placeholder="team=web" autoComplete="off" />
        </Field>
      ) : (
        <Group label={t("Workspaces")} hint={t("Those that it creates are added.")}>
          <Loaded query={workspaces}>
            {(all) => <Ticks among={all.map(({ name }) => name)} chosen={chosen} onChange={setChosen} />}
          </Loaded>
        </Group>
      )}
      <Group label={t("Permissions")} hint={t("None implies another.")}>
        {(Object.keys(PERMISSIONS) as Permission[]).map((each) => (
          <Checkbox
            key={each}
            label={`${word(each)} – ${t(PERMISSIONS[each])}`}
            checked={permissions.includes(each)}
            onChange={({ target }) =>
              setPermissions(
                target.checked ? [...permissions, each] : permissions.filter((other) => other !== each),
              )
            }
          />
        ))}
      </Group>
      {permissions.includes("create") && (
        <SettingsField hint={t("Fixed for every workspace that it creates.")} />
      )}
      <Field label={t("Lifetime")}>
        <select name="ttl_s" defaultValue={30 * DAY_S}>
          {LIFETIMES_S.map((each) => (
            <option key={each} value={each}>
              {duration(each)}
            </option>
          ))}
          <option value="">{t("Until it is revoked")}</option>
        </select>
      </Field>
    </FormDialog>
  );
}
