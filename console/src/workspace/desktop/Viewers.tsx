import { X } from "lucide-react";
import { call } from "../../api/http";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Table, Time } from "../../ui/layout";
import { useWorkspace } from "../context";

export function Viewers({ of }: { of: Schemas["Viewer"][] }) {
  const { id: sandbox } = useWorkspace();

  async function close(viewer?: string) {
    const title = viewer ? t("Close this viewer?") : t("Close all viewers?");
    if (!(await confirm(title, t("Disconnect"), t("Whoever has a token can connect again.")))) return;
    if (viewer) await call("delete", "/sandboxes/{sandbox}/desktop/viewers/{viewer}", { sandbox, viewer });
    else await call("delete", "/sandboxes/{sandbox}/desktop/viewers", { sandbox });
  }

  if (!of.length) return <p className="muted">{t("Nobody is watching.")}</p>;
  return (
    <>
      <Table head={[t("Viewer"), t("Since"), ""]}>
        {of.map((each) => (
          <tr key={each.id}>
            <td>
              {each.token_id ? <code>{each.token_id}</code> : t("The admin")}
              <small className="user-agent">{each.user_agent}</small>
            </td>
            <td className="muted">
              <Time value={each.connected_at} />
            </td>
            <td>
              <Actions>
                <Button icon={X} label={t("Close this viewer")} act={() => close(each.id)} />
              </Actions>
            </td>
          </tr>
        ))}
      </Table>
      <footer>
        <Button act={() => close()}>{t("Close all viewers")}</Button>
      </footer>
    </>
  );
}
