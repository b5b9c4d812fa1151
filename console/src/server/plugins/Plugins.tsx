import "./plugins.css";
import { Plus, Puzzle } from "lucide-react";
import { useState } from "react";
import { useAll } from "../../api/queries";
import { t } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { Page, Table } from "../../ui/layout";
import { Empty, Loaded, State } from "../../ui/states";
import { ListOrOne, NameCell } from "../named";
import { Install } from "./Install";
import { OnOrOff, origin, PluginPage, Remove } from "./PluginPage";

export function Plugins() {
  const list = useAll("/plugins", {}, { every: 3 });
  const [installing, setInstalling] = useState(false);
  return (
    <ListOrOne query={list} One={PluginPage}>
      <Page
        title={t("Plugins")}
        about={t("Long-running extensions, each in a sandbox of its own, for the workspaces that bind them.")}
        actions={
          <Button kind="primary" icon={Plus} onClick={() => setInstalling(true)}>
            {t("Install a plugin")}
          </Button>
        }
      >
        <Loaded
          query={list}
          empty={
            <Empty icon={Puzzle} title={t("No plugins yet")}>
              <p>{t("Two come with Roost: a knowledge base, and one that posts events to a webhook.")}</p>
            </Empty>
          }
        >
          {(plugins) => (
            <Table head={[t("Name"), t("State"), t("Version"), t("Source"), ""]}>
              {plugins.map((each) => (
                <tr key={each.name}>
                  <NameCell {...each} />
                  <td>
                    <State value={each.state} />
                  </td>
                  <td>{each.version}</td>
                  <td className="muted nowrap">{origin(each)}</td>
                  <td>
                    <Actions>
                      <OnOrOff of={each} kind="quiet" />
                      <Remove name={each.name} />
                    </Actions>
                  </td>
                </tr>
              ))}
            </Table>
          )}
        </Loaded>
        {installing && <Install onClose={() => setInstalling(false)} />}
      </Page>
    </ListOrOne>
  );
}
