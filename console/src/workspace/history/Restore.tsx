import { useState } from "react";
import { call } from "../../api/http";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { tell } from "../../ui/actions";
import { Dialog } from "../../ui/dialogs";
import { Checkbox, Form } from "../../ui/forms";
import { Loaded, Note } from "../../ui/states";
import { useWorkspace } from "../context";
import { type Snapshot, titleOf } from "./names";
import { AllowDeletions, counted, Preview, unlisted, useDryRun } from "./preview";

type Props = { snapshot: Snapshot; onClose: () => void };

function restore(workspace: string, body: Schemas["Restore"]) {
  return call("post", "/workspaces/{workspace}/restore", { workspace, body });
}

export function Restore({ snapshot, onClose }: Props) {
  const { id } = useWorkspace();
  const dry = useDryRun(snapshot.id, () =>
    restore(id, { snapshot: snapshot.id, system: false, dry_run: true }),
  );
  return (
    <Dialog title={t("Restore “{name}”", { name: titleOf(snapshot) })} onClose={onClose}>
      <Loaded query={dry}>
        {(preview) => <Choice preview={preview} snapshot={snapshot} onClose={onClose} />}
      </Loaded>
    </Dialog>
  );
}

function Choice({ preview, snapshot, onClose }: Props & { preview: Schemas["Restored"] }) {
  const { id } = useWorkspace();
  const every = preview.files.map((each) => each.path);
  const [paths, setPaths] = useState(() => new Set(every));
  const whole = paths.size === every.length;
  const deletions = preview.files.filter((each) => each.change === "deleted" && paths.has(each.path));

  function toggle(path: string) {
    const next = new Set(paths);
    if (!next.delete(path)) next.add(path);
    setPaths(next);
  }

  async function submit(fields: Record<string, string>) {
    if (!whole && !paths.size) throw new Error(t("Choose at least one file."));
    const done = await restore(id, {
      snapshot: snapshot.id,
      paths: whole ? null : [...paths],
      system: Boolean(fields.system),
      allow_deletions: Boolean(fields.allow_deletions),
    });
    tell(t("Restored: {counts}", { counts: counted(done) }));
    onClose();
  }

  return (
    <Form verb={t("Restore")} submit={submit} onCancel={onClose}>
      <Preview
        of={preview}
        name={(path) => <Checkbox label={path} checked={paths.has(path)} onChange={() => toggle(path)} />}
      >
        {every.length > 1 && (
          <Checkbox
            label={t("All files")}
            checked={whole}
            onChange={() => setPaths(new Set(whole ? [] : every))}
          />
        )}
      </Preview>
      {!whole && unlisted(preview) > 0 && (
        <Note tone="warn">
          {t("Only the ticked files are restored, and none of those that are not listed.")}
        </Note>
      )}
      {snapshot.system && whole && (
        <Checkbox
          name="system"
          label={t("Also the container's system, which restarts the sandbox")}
          defaultChecked
        />
      )}
      <AllowDeletions count={whole ? preview.deleted : deletions.length} />
    </Form>
  );
}
