import { Plug, Plus } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { call } from "../../api/http";
import { useAll } from "../../api/queries";
import { t } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { Page, Table, Time } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { Delete, NameCell } from "../named";
import { Definition } from "./Definition";

export function McpServers() {
  const list = useAll("/mcp-servers", {});
  const [adding, setAdding] = useState(false);
  const [location, navigate] = useLocation();
  const edited = list.data?.find(({ name }) => location === `/${name}`);
  return (
    <Page
      title={t("MCP servers")}
      about={t("Defined once, they give tools to the workspaces that bind them.")}
      actions={
        <Button kind="primary" icon={Plus} onClick={() => setAdding(true)}>
          {t("Add a server")}
        </Button>
      }
    >
      <Loaded
        query={list}
        empty={
          <Empty icon={Plug} title={t("No MCP servers yet")}>
            <p>
              {t(
                "Add a command that runs in each sandbox, or a URL. Then bind it in a workspace's Extensions tab.",
              )}
            </p>
          </Empty>
        }
      >
        {(servers) => (
          <Table head={[t("Name"), t("Command or URL"), t("Changed"), ""]}>
            {servers.map(({ name, definition, updated_at }) => (
              <tr key={name}>
                <NameCell name={name} description={definition.description} />
                <td className="mono">
                  {definition.url ?? [definition.command, ...definition.args].join(" ")}
                </td>
                <td className="muted">
                  <Time value={updated_at} />
                </td>
                <td>
                  <Actions>
                    <Delete
                      name={name}
                      loss={t("The workspaces that bind it lose its tools.")}
                      remove={() => call("delete", "/mcp-servers/{name}", { name })}
                    />
                  </Actions>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      {adding && <Definition onClose={() => setAdding(false)} />}
      {edited && <Definition key={edited.name} of={edited} onClose={() => navigate("/")} />}
    </Page>
  );
}
