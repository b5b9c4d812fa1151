import { useState } from "react";
import { call } from "../../api/http";
import { t, word } from "../../i18n";
import { tell } from "../../ui/actions";
import { Dialog } from "../../ui/dialogs";
import { Field, Form } from "../../ui/forms";
import { Loaded, Note } from "../../ui/states";
import { useWorkspace } from "../context";
import { AllowDeletions, counted, Preview, useDryRun } from "./preview";

const ROUTE = "/workspaces/{workspace}/import";

export function Import({ archive, onClose }: { archive: File; onClose: () => void }) {
  const { id } = useWorkspace();
  const [mode, setMode] = useState<"merge" | "replace">("merge");
  const values = { workspace: id, mode, body: archive };
  const dry = useDryRun(mode, (signal) => call("post", ROUTE, { ...values, dry_run: true }, { signal }));

  async function submit(fields: Record<string, string>) {
    const done = await call("post", ROUTE, { ...values, allow_deletions: Boolean(fields.allow_deletions) });
    tell(t("Imported: {counts}", { counts: counted(done) }));
    onClose();
  }

  return (
    <Dialog title={t("Import {name}", { name: archive.name })} onClose={onClose}>
      <Field label={t("The present files")}>
        <select value={mode} onChange={(event) => setMode(event.target.value as typeof mode)}>
          <option value="merge">{t("Stay, unless the archive has them too")}</option>
          <option value="replace">{t("Are all replaced")}</option>
        </select>
      </Field>
      <Loaded query={dry}>
        {(preview) => (
          <Form key={mode} verb={t("Import")} submit={submit} onCancel={onClose}>
            {preview.notes.map((each) => (
              <Note key={each}>{each}</Note>
            ))}
            {preview.skipped.length > 0 && (
              <Note tone="warn">
                {t("Left out: {paths}", {
                  paths: preview.skipped.map((each) => `${each.path} (${word(each.reason)})`).join(", "),
                })}
              </Note>
            )}
            <Preview of={preview} name={(path) => path} />
            <AllowDeletions count={preview.deleted} />
          </Form>
        )}
      </Loaded>
    </Dialog>
  );
}
