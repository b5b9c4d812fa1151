import { Globe } from "lucide-react";
import { useSearchParams } from "wouter";
import { usePages } from "../../api/queries";
import type { Event, Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Checkbox } from "../../ui/forms";
import { Card, Table, Time } from "../../ui/layout";
import { Empty, Loaded, More, State } from "../../ui/states";
import { useWorkspace } from "../context";
import { place } from "./place";

type Connection = Schemas["Connection"];
type Attempt = Extract<Event, { type: `network.${string}` }>;

function route({ via, host, address, overlay }: Connection): string {
  const way = {
    http: "HTTP",
    connect: "CONNECT",
    socks: "SOCKS5",
    forward: t("Forward"),
    server: t("By the server"),
  }[via];
  return [way, address !== host && address, overlay].filter(Boolean).join(" · ");
}

export function OpenConnections({ of }: { of: Connection[] }) {
  const alike = new Map<string, [Connection, number]>();
  for (const each of of) {
    const key = `${place(each)} ${route(each)}`;
    alike.set(key, [each, (alike.get(key)?.[1] ?? 0) + 1]);
  }
  return (
    <Card title={t("Open connections")} about={!of.length && t("None is open now.")}>
      {of.length > 0 && (
        <Table head={[t("Destination"), t("Way"), t("Connections")]}>
          {[...alike].map(([key, [each, count]]) => (
            <tr key={key}>
              <td className="mono">{place(each)}</td>
              <td className="muted nowrap">{route(each)}</td>
              <td>{count}</td>
            </tr>
          ))}
        </Table>
      )}
    </Card>
  );
}

export function RecentConnections() {
  const { id } = useWorkspace();
  const [search, setSearch] = useSearchParams();
  const refused = search.has("refused");
  const type = refused ? "network.refused" : "network.";
  const list = usePages("/workspaces/{workspace}/events/latest", { workspace: id, type, limit: 50 });
  return (
    <Card
      title={t("Recent connections")}
      actions={
        <Checkbox
          label={t("Only refusals")}
          checked={refused}
          onChange={() => setSearch(refused ? {} : { refused: "1" })}
        />
      }
    >
      <Loaded
        query={list}
        empty={
          <Empty icon={Globe} title={refused ? t("Nothing has been refused") : t("No connections yet")} />
        }
      >
        {(events) => (
          <Table head={[t("Time"), t("Destination"), t("Outcome"), t("Way")]}>
            {(events as Attempt[]).map((each) => (
              <tr key={each.seq}>
                <td className="muted">
                  <Time value={each.time} />
                </td>
                <td>
                  <code>{place(each)}</code>
                  {"reason" in each && <small>{each.reason}</small>}
                </td>
                <td>
                  <State value={each.type.replace("network.", "")} />
                </td>
                <td className="muted nowrap">{route(each)}</td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      <More of={list} />
    </Card>
  );
}
