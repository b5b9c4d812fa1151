import { OctagonX } from "lucide-react";
import { useState } from "react";
import { Link, useLocation, useRoute } from "wouter";
import { call } from "../../api/http";
import { useAll } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Actions, Button } from "../../ui/actions";
import { confirm, Dialog } from "../../ui/dialogs";
import { Checkbox } from "../../ui/forms";
import { Card, Table, Time } from "../../ui/layout";
import { Loaded } from "../../ui/states";
import { useMay, useWorkspace } from "../context";
import { Outcome, ProcessDetails } from "./ProcessDetails";

export function Processes() {
  const { id } = useWorkspace();
  const [, navigate] = useLocation();
  const [, chosen] = useRoute("/processes/:process");
  const list = useAll("/sandboxes/{sandbox}/processes", { sandbox: id }, { wakes: id, every: 3 });
  const [all, setAll] = useState(false);
  const shown = list.data?.filter((each) => all || each.running).toReversed();
  const found = list.data?.find((each) => each.id === chosen?.process);
  return (
    <Card
      title={t("Processes")}
      actions={
        <Checkbox
          label={t("Also those that ended")}
          checked={all}
          onChange={(event) => setAll(event.target.checked)}
        />
      }
    >
      <Loaded query={{ ...list, data: shown }} empty={<p className="muted">{t("Nothing is running.")}</p>}>
        {(processes) => (
          <Table head={[t("Command"), t("State"), "PID", t("Started"), ""]}>
            {processes.map((each) => (
              <Row key={each.id} process={each} />
            ))}
          </Table>
        )}
      </Loaded>
      {chosen && list.data && (
        <Dialog title={t("Process")} wide onClose={() => navigate("/")}>
          {found ? (
            <ProcessDetails process={found} />
          ) : (
            <p className="muted">{t("The sandbox no longer knows this process.")}</p>
          )}
        </Dialog>
      )}
    </Card>
  );
}

function Row({ process }: { process: Schemas["Process"] }) {
  const { id } = useWorkspace();
  const mayExecute = useMay("execute");

  async function kill() {
    const detail = (
      <>
        <pre className="output">{process.command}</pre>
        {t("It ends, with all that it started.")}
      </>
    );
    if (!(await confirm(t("End this process?"), t("End it"), detail))) return;
    await call("delete", "/sandboxes/{sandbox}/processes/{process}", { sandbox: id, process: process.id });
  }

  return (
    <tr>
      <td className="command">
        <Link href={`/processes/${process.id}`} className="mono clip">
          {process.command}
        </Link>
      </td>
      <td>
        <Outcome of={process} />
      </td>
      <td>{process.pid}</td>
      <td className="muted">
        <Time value={process.started_at} />
      </td>
      <td>
        <Actions>
          {process.running && mayExecute && (
            <Button icon={OctagonX} label={t("End process {pid}", { pid: `${process.pid}` })} act={kill} />
          )}
        </Actions>
      </td>
    </tr>
  );
}
