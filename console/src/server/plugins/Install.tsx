import { useState } from "react";
import { useLocation } from "wouter";
import { call } from "../../api/http";
import { refresh } from "../../api/queries";
import { t } from "../../i18n";
import { inHeader, parsedMapping } from "../../lib/json";
import { FormDialog } from "../../ui/dialogs";
import { Checkbox, Field } from "../../ui/forms";
import { Advanced, ArchiveField, GitFields, gitSource, SettingsField } from "../fields";

export function Install({ onClose }: { onClose: () => void }) {
  const [source, setSource] = useState("knowledge");
  const [archive, setArchive] = useState<File>();
  const [, navigate] = useLocation();

  function send(fields: Record<string, string>) {
    const options = {
      name: fields.name?.trim() || null,
      upgrade: Boolean(fields.upgrade),
      settings: parsedMapping(t("Settings"), fields.settings),
    };
    if (source === "archive")
      return call(
        "post",
        "/plugins/archive",
        { body: archive },
        { headers: { "Roost-Plugin": inHeader(options) } },
      );
    return call("post", "/plugins", {
      body: { ...options, ...(source === "git" ? { git: gitSource(fields) } : { source }) },
    });
  }

  async function install(fields: Record<string, string>) {
    const page = location.pathname;
    const { name } = await send(fields);
    await refresh(/^\/plugins$/);
    if (location.pathname === page) navigate(`/${name}`);
  }

  return (
    <FormDialog title={t("Install a plugin")} verb={t("Install")} submit={install} onClose={onClose}>
      <Field
        label={t("Source")}
        hint={t("Its setup runs first. That usually needs a package index, and can take minutes.")}
      >
        <select value={source} onChange={(event) => setSource(event.target.value)}>
          <option value="knowledge">{t("knowledge: search in documents")}</option>
          <option value="webhook">{t("webhook: post events to a URL")}</option>
          <option value="git">{t("A git repository")}</option>
          <option value="archive">{t("An archive")}</option>
        </select>
      </Field>
      {source === "git" && <GitFields />}
      {source === "archive" && <ArchiveField onChange={setArchive} />}
      <Advanced>
        <Field label={t("Name")} hint={t("Under another name, a plugin can be installed twice.")}>
          <input name="name" placeholder={t("Optional")} autoComplete="off" />
        </Field>
        <Checkbox name="upgrade" label={t("Upgrade the plugin of this name, and keep its data")} />
        <SettingsField hint={t("For its sandbox: network, limits, env, mounts and backend.")} />
      </Advanced>
    </FormDialog>
  );
}
