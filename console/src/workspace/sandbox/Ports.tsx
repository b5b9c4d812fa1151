import { ExternalLink } from "lucide-react";
import { useAll } from "../../api/queries";
import { t } from "../../i18n";
import { Actions } from "../../ui/actions";
import { Card, Table } from "../../ui/layout";
import { Loaded } from "../../ui/states";
import { useWorkspace } from "../context";

export function Ports() {
  const { id } = useWorkspace();
  const list = useAll("/sandboxes/{sandbox}/ports", { sandbox: id }, { wakes: id, every: 3 });
  return (
    <Card title={t("Ports")} about={t("Whoever has a preview's link can reach that port for a day.")}>
      <Loaded query={list} empty={<p className="muted">{t("Nothing is listening.")}</p>}>
        {(ports) => (
          <Table head={[t("Port"), t("Command"), ""]}>
            {ports.map(({ port, command, url }) => (
              <tr key={port}>
                <td>{port}</td>
                <td className="command">
                  <code className="clip">{command}</code>
                </td>
                <td>
                  <Actions>
                    <a className="button quiet" href={url} target="_blank" rel="noreferrer">
                      <ExternalLink />
                      {t("Preview")}
                    </a>
                  </Actions>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
    </Card>
  );
}
