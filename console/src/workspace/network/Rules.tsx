import type { Workspace } from "../../api/types";
import { type Text, t } from "../../i18n";
import { entries } from "../../lib/format";
import { same } from "../../lib/json";
import { Field } from "../../ui/forms";
import { Cell, Rows, Tags } from "../../ui/lists";
import { Note } from "../../ui/states";
import { useWorkspace } from "../context";
import { type Editing, ownPart, SettingCard } from "../SettingCard";

const MODES = {
  public: "Any public address",
  allowlist: "Only what is allowed",
  none: "No network",
} as const satisfies Record<string, Text>;

/** The server takes no list of the workspace's own without a mode of its own. */
const needsMode = (workspace: Workspace, { allow }: { allow: string[] }) =>
  allow.length > 0 && !ownPart(workspace, "network").mode;

export function Rules() {
  const { workspace } = useWorkspace();
  const { mode, allow, deny, forward } = workspace.settings.network;
  return (
    <SettingCard
      section="network"
      title={t("Rules")}
      about={t("A change applies at once, and cuts the connections that it forbids.")}
      keys={[
        ["mode", t("Mode"), t(MODES[mode])],
        ["allow", t("Allowed"), mode === "allowlist" && <Tags key="allow" of={allow} />],
        ["deny", t("Denied"), <Tags key="deny" of={deny} />],
        [
          "forward",
          t("Forwards"),
          <Tags key="forward" of={forward.map(({ port, to }) => `${port} → ${to}`)} />,
        ],
      ]}
      Fields={Fields}
      complete={(patch, draft) =>
        patch.allow && needsMode(workspace, draft) ? { ...patch, mode: draft.mode } : patch
      }
    />
  );
}

function Fields({ draft, change }: Editing<"network">) {
  const { workspace } = useWorkspace();
  const { profile, network } = workspace.settings;
  const takesMode =
    profile &&
    draft.mode === network.mode &&
    !same(draft.allow, network.allow) &&
    needsMode(workspace, draft);
  const list = (key: "allow" | "deny") => (
    <textarea
      className="mono"
      rows={3}
      spellCheck={false}
      defaultValue={draft[key].join("\n")}
      onChange={(event) => change({ [key]: entries(event.target.value) })}
    />
  );
  return (
    <>
      <Field label={t("Mode")} hint={t("Private addresses are refused in every mode.")}>
        <select
          value={draft.mode}
          onChange={(event) => change({ mode: event.target.value as typeof draft.mode })}
        >
          {Object.entries(MODES).map(([mode, text]) => (
            <option key={mode} value={mode}>
              {t(text)}
            </option>
          ))}
        </select>
      </Field>
      {draft.mode === "allowlist" && (
        <Field
          label={t("Allowed")}
          hint={t("One on each line: name, *.name, an address or a range, with an optional :port.")}
        >
          {list("allow")}
        </Field>
      )}
      {takesMode && (
        <Note>
          <p>{t("With this list, the mode becomes the workspace's own too.")}</p>
        </Note>
      )}
      <Field label={t("Denied")} hint={t("Refused in every mode, whatever is allowed.")}>
        {list("deny")}
      </Field>
      <Rows
        label={t("Forwards")}
        hint={t("For programs that ignore proxies: a port in the sandbox that leads to one place.")}
        add={t("Add a forward")}
        blank={{ port: 0, to: "" }}
        of={draft.forward}
        onChange={(forward) => change({ forward })}
      >
        {({ port, to }, edit) => (
          <>
            <input
              type="number"
              className="mono"
              aria-label={t("Port")}
              placeholder={t("Port")}
              min={1024}
              max={65535}
              required
              value={port || ""}
              onChange={(event) => edit({ port: Number(event.target.value) })}
            />
            <Cell
              label={t("To host:port")}
              required
              value={to}
              onChange={(text) => edit({ to: text.trim() })}
            />
          </>
        )}
      </Rows>
    </>
  );
}
