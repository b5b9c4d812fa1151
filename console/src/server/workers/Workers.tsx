import { Server } from "lucide-react";
import { call } from "../../api/http";
import { useAll, useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Page, Table, Time } from "../../ui/layout";
import { Tags } from "../../ui/lists";
import { Empty, Loaded, Note, State } from "../../ui/states";
import { ThisServer } from "./ThisServer";

type Worker = Schemas["WorkerStatus"];

export function Workers() {
  const list = useAll("/workers", {}, { every: 3 });
  const clustered = useGet("/system", {}).data?.provider === "self_hosted";
  const none = clustered ? (
    <Empty icon={Server} title={t("No worker has joined")}>
      <p>{t("No sandbox can start until one does. Run “roost worker” with this cluster's settings.")}</p>
    </Empty>
  ) : (
    <Note>
      <p>{t("This server runs its workspaces by itself, so it has no workers. Only a cluster does.")}</p>
    </Note>
  );
  return (
    <Page title={t("Workers")} about={t("They own workspaces, and run their sandboxes.")}>
      <Loaded query={list} empty={none}>
        {(workers) => (
          <Table
            head={[t("Name"), t("State"), t("Sandboxes"), t("Workspaces"), t("Backends"), t("Started"), ""]}
          >
            {workers.map((each) => (
              <Row
                key={each.id}
                of={each}
                isLast={!workers.some((other) => other !== each && other.state === "ready")}
              />
            ))}
          </Table>
        )}
      </Loaded>
      <ThisServer />
    </Page>
  );
}

function Row({ of, isLast }: { of: Worker; isLast: boolean }) {
  async function drain() {
    const loss = (
      <>
        <p>
          {t(
            "It hands its workspaces over, and takes no more until it is restarted. Their background processes and terminals end.",
          )}
        </p>
        {isLast && (
          <Note tone="warn">
            <p>{t("No other worker is ready to take them.")}</p>
          </Note>
        )}
      </>
    );
    if (await confirm(t("Drain {name}?", { name: of.id }), t("Drain"), loss))
      await call("post", "/workers/{worker_id}/drain", { worker_id: of.id });
  }
  return (
    <tr>
      <td className="nowrap">
        <strong>{of.id}</strong>{" "}
        {of.steward && (
          <span className="badge" title={t("It hosts the plugins and the computers' lines.")}>
            {t("steward")}
          </span>
        )}
        <small>{`${of.url} · ${of.version}`}</small>
      </td>
      <td>
        <State value={of.state} />
      </td>
      <td className="nowrap">{t("{number} of {total}", { number: of.sandboxes, total: of.max_active })}</td>
      <td>{of.workspaces}</td>
      <td>
        <Tags of={of.backends} />
        <small>{of.devices.join(", ")}</small>
      </td>
      <td className="muted">
        <Time value={of.started_at} />
      </td>
      <td>
        <Actions>{of.state === "ready" && <Button act={drain}>{t("Drain")}</Button>}</Actions>
      </td>
    </tr>
  );
}
