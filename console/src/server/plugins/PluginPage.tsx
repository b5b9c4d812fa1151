import { Pause, Play, RotateCw, Settings2 } from "lucide-react";
import { useState } from "react";
import { call } from "../../api/http";
import { useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { isEmpty, mergePatch, parsedMapping } from "../../lib/json";
import { Button } from "../../ui/actions";
import { confirm, FormDialog } from "../../ui/dialogs";
import { Card, Facts, Page, Time } from "../../ui/layout";
import { Tags } from "../../ui/lists";
import { Loaded, Note, State } from "../../ui/states";
import { SettingsField } from "../fields";
import { Back, Delete } from "../named";
import { Configuration } from "./Configuration";
import { Knowledge } from "./Knowledge";

type Plugin = Schemas["Plugin"];

const change = (name: string, body: Schemas["PluginChanges"]) =>
  call("patch", "/plugins/{name}", { name, body });

export function origin({ origin: { kind } }: Plugin): string {
  return { shipped: t("Comes with Roost"), archive: t("An archive"), git: t("A git repository") }[kind];
}

export function PluginPage({ of }: { of: Plugin }) {
  const { name } = of;
  async function restart() {
    if (
      of.state !== "ready" ||
      (await confirm(t("Restart {name}?", { name }), t("Restart"), t("Its calls that are under way fail.")))
    )
      await change(name, { enabled: true });
  }
  return (
    <Page
      title={name}
      about={of.description}
      actions={
        <>
          <Back />
          {of.enabled && of.state !== "unconfigured" && (
            <Button icon={RotateCw} act={restart}>
              {t("Restart")}
            </Button>
          )}
          <OnOrOff of={of} />
          <Remove name={name} leave />
        </>
      }
    >
      {of.error && (
        <Note tone={of.state === "failed" ? "bad" : "warn"}>
          <p>{of.error}</p>
        </Note>
      )}
      {of.held_up > 0 && (
        <Note tone="warn">
          <div>
            {t("The events of {count} workspace are held up.|The events of {count} workspaces are held up.", {
              count: of.held_up,
            })}
            <small>{of.delivery_error}</small>
          </div>
        </Note>
      )}
      <div className="columns plugin">
        <Details of={of} />
        <Configuration of={of} />
      </div>
      {of.knowledge && <Knowledge of={of} />}
      <Log name={name} />
    </Page>
  );
}

function Details({ of }: { of: Plugin }) {
  const [edited, setEdited] = useState<Plugin["settings"]>();
  const { git, commit } = of.origin;
  async function save(fields: Record<string, string>) {
    const settings = mergePatch(edited ?? {}, parsedMapping(t("Settings"), fields.settings));
    if (!isEmpty(settings)) await change(of.name, { settings });
  }
  return (
    <Card
      title={t("Details")}
      actions={
        <Button kind="quiet" icon={Settings2} onClick={() => setEdited(of.settings)}>
          {t("Sandbox settings")}
        </Button>
      }
    >
      <Facts
        of={[
          [t("State"), <State key="state" value={of.state} />],
          [t("Version"), of.version],
          [
            t("Source"),
            git ? [git.url, git.path, git.ref, commit?.slice(0, 12)].filter(Boolean).join(" · ") : origin(of),
          ],
          [t("Tools"), of.tools.length > 0 && <Tags key="tools" of={of.tools} />],
          [t("Events"), of.events.length > 0 && <Tags key="events" of={of.events} />],
          [t("Restarts"), of.restarts],
          [t("Installed"), <Time key="time" value={of.created_at} />],
        ]}
      />
      {edited && (
        <FormDialog
          title={t("Sandbox settings")}
          verb={t("Save")}
          submit={save}
          onClose={() => setEdited(undefined)}
        >
          <SettingsField
            value={edited}
            hint={t("For its sandbox: network, limits, env, mounts and backend.")}
          />
        </FormDialog>
      )}
    </Card>
  );
}

function Log({ name }: { name: string }) {
  const query = useGet("/plugins/{name}/logs", { name }, { every: 3 });
  return (
    <Card title={t("Log")} about={t("The end of its stderr, over its latest starts.")}>
      <Loaded query={query}>
        {({ text }) =>
          text ? (
            <div className="output from-the-end">
              <pre>{text}</pre>
            </div>
          ) : (
            <p className="muted">{t("It has written nothing.")}</p>
          )
        }
      </Loaded>
    </Card>
  );
}

export function OnOrOff({ of: { name, enabled }, kind }: { of: Plugin; kind?: "quiet" }) {
  return (
    <Button kind={kind} icon={enabled ? Pause : Play} act={() => change(name, { enabled: !enabled })}>
      {enabled ? t("Disable") : t("Enable")}
    </Button>
  );
}

export function Remove({ name, leave }: { name: string; leave?: boolean }) {
  return (
    <Delete
      name={name}
      loss={t("Its configuration and all its data, documents included, are lost for good.")}
      remove={() => call("delete", "/plugins/{name}", { name })}
      leave={leave}
    />
  );
}
