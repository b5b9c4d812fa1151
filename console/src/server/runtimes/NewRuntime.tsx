import { useState } from "react";
import { call } from "../../api/http";
import { useAll } from "../../api/queries";
import { t } from "../../i18n";
import { inHeader, parsedMapping } from "../../lib/json";
import { tell } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Checkbox, Field } from "../../ui/forms";
import { Failure } from "../../ui/states";
import { Advanced, ArchiveField, SettingsField } from "../fields";

export function NewRuntime({ onClose }: { onClose: () => void }) {
  const [source, setSource] = useState("workspace");
  const [archive, setArchive] = useState<File>();

  async function create({ name = "", workspace, snapshot, home, ...given }: Record<string, string>) {
    const fields = {
      description: given.description,
      setup: given.setup?.trim() || null,
      settings: parsedMapping(t("Settings"), given.settings),
      shared: Boolean(given.shared),
    };
    if (source === "archive") {
      const headers = { "Roost-Runtime": inHeader(fields) };
      await call("put", "/runtimes/{name}", { name, body: archive }, { headers });
    } else {
      const body = { name, workspace, snapshot: snapshot || undefined, home: Boolean(home), ...fields };
      await call("post", "/runtimes", { body });
    }
    tell(t("{name} is created.", { name }));
  }

  return (
    <FormDialog title={t("New runtime")} verb={t("Create")} submit={create} onClose={onClose}>
      <Field label={t("Name")}>
        <input name="name" required autoComplete="off" />
      </Field>
      <Field label={t("Description")}>
        <input name="description" placeholder={t("Optional")} autoComplete="off" />
      </Field>
      <Field label={t("Files from")}>
        <select value={source} onChange={(event) => setSource(event.target.value)}>
          <option value="workspace">{t("A workspace")}</option>
          <option value="archive">{t("An archive")}</option>
          <option value="nothing">{t("Nowhere: it starts empty")}</option>
        </select>
      </Field>
      {source === "workspace" && <WorkspaceField />}
      {source === "archive" && <ArchiveField onChange={setArchive} />}
      <Checkbox name="shared" label={t("Scoped tokens may use it, and so get its files and settings")} />
      <Advanced>
        {source === "workspace" && (
          <>
            <Field label={t("Snapshot")}>
              <input name="snapshot" placeholder={t("The files as they are now")} autoComplete="off" />
            </Field>
            <Checkbox name="home" label={t("Take its home too, with any credentials there")} />
          </>
        )}
        <Field
          label={t("Setup command")}
          hint={t("It runs once, now, in a sandbox. What it leaves is part of the runtime.")}
        >
          <textarea name="setup" className="mono" rows={2} spellCheck={false} />
        </Field>
        <SettingsField hint={t("Each new workspace begins with these as its own.")} />
      </Advanced>
    </FormDialog>
  );
}

function WorkspaceField() {
  const { data, error } = useAll("/workspaces", { limit: 1000 });
  return (
    <>
      <Field label={t("Workspace")}>
        <select name="workspace" required>
          <option value="">{data?.length === 0 ? t("The server has none.") : t("Choose…")}</option>
          {data?.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      </Field>
      <Failure error={error} />
    </>
  );
}
