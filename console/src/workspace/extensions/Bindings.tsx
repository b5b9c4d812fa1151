import { useState } from "react";
import { useAll } from "../../api/queries";
import { t } from "../../i18n";
import { Checkbox } from "../../ui/forms";
import { Group, Tags, Ticks } from "../../ui/lists";
import { Loaded } from "../../ui/states";
import { useWorkspace } from "../context";
import { type Editing, SettingCard } from "../SettingCard";

const KINDS = [
  { key: "skills", title: "Skills", route: "/skills" },
  { key: "mcp_servers", title: "MCP servers", route: "/mcp-servers" },
  { key: "plugins", title: "Plugins", route: "/plugins" },
] as const;

export function Bindings() {
  const { extensions } = useWorkspace().workspace.settings;
  return (
    <SettingCard
      section="extensions"
      title={t("Bindings")}
      about={t(
        "Which of the server's extensions this workspace has. What its own files declare needs no binding.",
      )}
      keys={KINDS.map(({ key, title }) => {
        const bound = extensions[key];
        return [
          key,
          t(title),
          bound === "all" ? t("All, also those added later") : <Tags key={key} of={bound} />,
        ];
      })}
      Fields={Fields}
    />
  );
}

function Fields(editing: Editing<"extensions">) {
  return KINDS.map((kind) => <Binding key={kind.key} kind={kind} {...editing} />);
}

function Binding({
  kind: { key, title, route },
  draft,
  change,
}: { kind: (typeof KINDS)[number] } & Editing<"extensions">) {
  const installed = useAll(route, {});
  const bound = draft[key];
  // These may name what the server does not have yet.
  const [first] = useState(bound === "all" ? [] : bound);
  return (
    <Group label={t(title)}>
      <Checkbox
        label={t("All, also those added later")}
        checked={bound === "all"}
        onChange={(event) => change({ [key]: event.target.checked ? "all" : first })}
      />
      {bound !== "all" && (
        <Loaded query={installed}>
          {(items) => {
            const names = items.map(({ name }) => name);
            const among = [...new Set([...first, ...names])];
            if (!among.length) return <small>{t("The server has none.")}</small>;
            return (
              <Ticks
                among={among}
                chosen={bound}
                label={(name) => (names.includes(name) ? name : t("{name} (not installed)", { name }))}
                onChange={(chosen) => change({ [key]: among.filter((name) => chosen.includes(name)) })}
              />
            );
          }}
        </Loaded>
      )}
    </Group>
  );
}
