import { Plug, Unplug } from "lucide-react";
import type { ReactNode } from "react";
import { call } from "../../api/http";
import { useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { Card, Time } from "../../ui/layout";
import { Tags } from "../../ui/lists";
import { Failure, Note, State } from "../../ui/states";
import { useIsAdmin, useWorkspace } from "../context";
import { type Editing, SettingCard } from "../SettingCard";

const useOffered = () => useGet("/system", {}).data?.overlays ?? [];

export function Overlay({ status }: { status: Schemas["OverlayStatus"] | null }) {
  const { overlay } = useWorkspace().workspace.settings.network;
  const offered = useOffered();
  const isAdmin = useIsAdmin();
  const heading = { title: t("Overlay"), about: t("A private network that the workspace can join.") };
  if (!overlay && !offered.length) {
    return (
      isAdmin && (
        <Card {...heading}>
          <p className="muted">
            {t("This server has none. They are declared under [overlays] in roost.toml.")}
          </p>
        </Card>
      )
    );
  }
  const joined = (
    <>
      {overlay ? <strong>{overlay}</strong> : <span className="muted">{t("None")}</span>}
      {status && <State value={status.state} />}
    </>
  );
  return (
    <SettingCard
      section="network"
      {...heading}
      keys={[["overlay", t("Joined"), joined]]}
      facts={status ? factsOf(status) : []}
      Fields={Fields}
    >
      {status && <Status of={status} />}
      {overlay && !offered.some(({ name }) => name === overlay) && isAdmin && (
        <Note tone="warn">
          <p>{t("The server no longer has this overlay.")}</p>
        </Note>
      )}
    </SettingCard>
  );
}

function factsOf(of: Schemas["OverlayStatus"]): [string, ReactNode][] {
  const tags = (list: string[]) => list.length > 0 && <Tags of={list} />;
  return [
    [t("Provider"), { wireguard: "WireGuard", socks5: "SOCKS5" }[of.provider]],
    [t("Routes"), tags(of.routes)],
    [t("Domains"), tags(of.domains)],
    [t("Addresses"), tags(of.addresses)],
    [t("Last handshake"), of.last_handshake_at && <Time key="time" value={of.last_handshake_at} />],
  ];
}

function Status({ of }: { of: Schemas["OverlayStatus"] }) {
  const { id: sandbox } = useWorkspace();
  const actions = useIsAdmin() ? of.actions : [];
  async function disconnect() {
    const loss = t("The workspace's connections through it are cut, and new ones are refused.");
    if (await confirm(t("Disconnect from {name}?", { name: of.name }), t("Disconnect"), loss))
      await call("post", "/sandboxes/{sandbox}/network/disconnect", { sandbox });
  }
  return (
    <>
      <Failure error={of.error} />
      <Actions>
        {actions.includes("connect") && (
          <Button icon={Plug} act={() => call("post", "/sandboxes/{sandbox}/network/connect", { sandbox })}>
            {t("Connect")}
          </Button>
        )}
        {actions.includes("disconnect") && (
          <Button icon={Unplug} act={disconnect}>
            {t("Disconnect")}
          </Button>
        )}
      </Actions>
    </>
  );
}

function Fields({ draft, change }: Editing<"network">) {
  const offered = useOffered();
  const chosen = offered.find(({ name }) => name === draft.overlay);
  const places = chosen && [...chosen.routes, ...chosen.domains].join(", ");
  return (
    <Field
      label={t("Joined")}
      hint={places && t("It opens {places}, under the workspace's rules.", { places })}
    >
      <select
        value={draft.overlay ?? ""}
        onChange={(event) => change({ overlay: event.target.value || null })}
      >
        <option value="">{t("None")}</option>
        {draft.overlay && !chosen && <option>{draft.overlay}</option>}
        {offered.map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
      </select>
    </Field>
  );
}
