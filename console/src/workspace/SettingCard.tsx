import { Pencil, Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Workspace } from "../api/types";
import { t } from "../i18n";
import { isEmpty, type Mapping, mergePatch, same } from "../lib/json";
import { Button, tell } from "../ui/actions";
import { confirm, FormDialog } from "../ui/dialogs";
import { Card, Facts } from "../ui/layout";
import { changeSettings, useIsAdmin, useWorkspace } from "./context";

type Settings = Workspace["settings"];
type Section = "network" | "approval" | "extensions";
export type Editing<S extends Section> = { draft: Settings[S]; change: (part: Partial<Settings[S]>) => void };

type Props<S extends Section> = {
  section: S;
  title: string;
  about: string;
  /** The keys that this card is for, each with its label and how it shows. */
  keys: [keyof Settings[S] & string, string, ReactNode][];
  /** What shows beneath them, and is no setting. */
  facts?: [string, ReactNode][];
  Fields: (editing: Editing<S>) => ReactNode;
  /** Adds to a patch what the server wants beside it. */
  complete?: (patch: Mapping, draft: Settings[S]) => Mapping;
  wide?: boolean;
  children?: ReactNode;
};

/** What the workspace was given itself, as against what it inherits. */
export const ownPart = (workspace: Workspace, section: Section) =>
  (workspace.own_settings[section] ?? {}) as Mapping;

/** Some keys of a setting. A save sends only those that were changed, so the rest go on following the profile. */
export function SettingCard<S extends Section>(props: Props<S>) {
  const { section, title, about, keys, facts = [], children } = props;
  const { workspace, id } = useWorkspace();
  const [editing, setEditing] = useState(false);
  const isAdmin = useIsAdmin();
  const { profile } = workspace.settings;
  const own = keys.filter(([key]) => ownPart(workspace, section)[key] != null);

  async function inherit() {
    const loss = t("This workspace's own values are dropped: {names}.", {
      names: own.map(([, label]) => label).join(", "),
    });
    if (
      await confirm(
        t("Follow the profile {profile}?", { profile: `${profile}` }),
        t("Follow the profile"),
        loss,
      )
    )
      await changeSettings(id, { [section]: Object.fromEntries(own.map(([key]) => [key, null])) });
  }

  const marked = (each: (typeof keys)[number]): [string, ReactNode] => [
    each[1],
    each[2] && (
      <div key={each[0]} className="row">
        {each[2]}
        {profile && own.includes(each) && <span className="badge">{t("Its own")}</span>}
      </div>
    ),
  ];
  const buttons = isAdmin && !workspace.parent_id && (
    <>
      {profile && own.length > 0 && (
        <Button kind="quiet" icon={Undo2} act={inherit}>
          {t("Follow the profile")}
        </Button>
      )}
      <Button icon={Pencil} onClick={() => setEditing(true)}>
        {t("Edit")}
      </Button>
    </>
  );
  const origins = [
    profile && t("What is not marked as its own follows the profile {profile}.", { profile }),
    !isAdmin && t("Only the admin can change this."),
    workspace.parent_id && t("A private fork has its parent's settings."),
  ].filter(Boolean);
  return (
    <Card title={title} about={about} actions={buttons}>
      <Facts of={[...keys.map(marked), ...facts]} />
      {children}
      {origins.length > 0 && <small>{origins.join(" ")}</small>}
      {editing && <Editor {...props} onClose={() => setEditing(false)} />}
    </Card>
  );
}

function Editor<S extends Section>(props: Props<S> & { onClose: () => void }) {
  const { section, title, keys, Fields, complete = (patch) => patch, wide, onClose } = props;
  const { workspace, id } = useWorkspace();
  const [opened] = useState(workspace.settings[section]);
  const [draft, setDraft] = useState(opened);

  async function save() {
    const patch = mergePatch(opened, draft);
    if (isEmpty(patch)) return;
    const { settings } = await changeSettings(id, { [section]: complete(patch, draft) });
    // Null only uncovers the profile's value.
    const kept = keys.find(([key]) => patch[key] === null && !same(settings[section][key], null));
    tell(
      kept
        ? new Error(t("{name} is now the profile's, which a workspace cannot take away.", { name: kept[1] }))
        : t("Saved"),
    );
  }

  return (
    <FormDialog title={title} verb={t("Save")} submit={save} onClose={onClose} wide={wide}>
      <Fields draft={draft} change={(part) => setDraft({ ...draft, ...part })} />
    </FormDialog>
  );
}
