import { Plus, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { call } from "../api/http";
import { useGet, usePages } from "../api/queries";
import type { Workspace } from "../api/types";
import { t } from "../i18n";
import { duration, megabytes } from "../lib/format";
import { Actions, Button } from "../ui/actions";
import { confirm } from "../ui/dialogs";
import { Page, Table, Time } from "../ui/layout";
import { Loaded, More, State } from "../ui/states";
import { useMay } from "../workspace/context";
import { Ways } from "./Connect";
import { NewWorkspace } from "./NewWorkspace";

export function Workspaces() {
  const list = usePages("/workspaces", { limit: 200 }, { every: 3 });
  const [creating, setCreating] = useState(false);
  const [filter, setFilter] = useState("");
  const mayCreate = useMay("create");
  const first = list.data?.length === 0;
  const fits = (each: Workspace) =>
    [each.name, ...labelsOf(each)].join(" ").toLowerCase().includes(filter.toLowerCase());
  return (
    <Page
      title={first ? t("Welcome to Roost") : t("Workspaces")}
      about={
        first &&
        t(
          "A workspace is an isolated, persistent place for an agent's work. Make one, then connect an agent.",
        )
      }
      actions={
        <>
          {!first && (
            <input
              type="search"
              aria-label={t("Filter")}
              placeholder={t("Filter")}
              value={filter}
              onChange={(event) => setFilter(event.target.value)}
            />
          )}
          {mayCreate && (
            <Button kind="primary" icon={Plus} onClick={() => setCreating(true)}>
              {t("New workspace")}
            </Button>
          )}
        </>
      }
    >
      <Loaded query={list} empty={<Ways />}>
        {(workspaces) =>
          workspaces.some(fits) ? (
            <Table head={[t("Name"), t("State"), t("Memory"), t("CPU time"), t("Runtime"), t("Created"), ""]}>
              {workspaces.filter(fits).map((each) => (
                <Row key={each.id} workspace={each} />
              ))}
            </Table>
          ) : (
            <p className="muted">{t("None of those listed so far fits.")}</p>
          )
        }
      </Loaded>
      <More of={list} />
      {creating && <NewWorkspace onClose={() => setCreating(false)} />}
    </Page>
  );
}

const labelsOf = (workspace: Workspace) => Object.entries(workspace.labels).map((pair) => pair.join("="));

function Row({ workspace }: { workspace: Workspace }) {
  const [mayCreate, mayWrite] = [useMay("create"), useMay("write")];
  const enabled = workspace.state === "active";
  const status = useGet("/sandboxes/{sandbox}", { sandbox: workspace.id }, { enabled, every: 5 });
  const usage = enabled ? status.data?.usage : undefined;
  return (
    <tr>
      <td>
        <Link href={`/workspaces/${workspace.id}`}>
          <strong className="nowrap">{workspace.name}</strong>
        </Link>
        <small>{[workspace.attach, ...labelsOf(workspace)].filter(Boolean).join(" · ")}</small>
      </td>
      <td>
        <State value={workspace.state} />
      </td>
      <td className="nowrap">{megabytes(usage?.memory_mb) ?? "–"}</td>
      <td className="nowrap">{usage?.cpu_s == null ? "–" : duration(usage.cpu_s)}</td>
      <td className="nowrap">{workspace.runtime ?? "–"}</td>
      <td className="muted">
        <Time value={workspace.created_at} />
      </td>
      <td>
        <Actions>
          {mayCreate && mayWrite && (
            <Button
              icon={Trash2}
              label={t("Delete {name}", { name: workspace.name })}
              act={() => remove(workspace)}
            />
          )}
        </Actions>
      </td>
    </tr>
  );
}

/** Asks first, and says whether it was done. */
export async function remove({ id, name, attach }: Workspace): Promise<boolean> {
  const loss = attach
    ? t("Its history and its sessions are lost for good. The attached folder stays as it is.")
    : t("Its files, its history and its sessions are lost for good.");
  const sure = await confirm(t("Delete {name}?", { name }), t("Delete"), loss);
  if (sure) await call("delete", "/workspaces/{workspace}", { workspace: id });
  return sure;
}
