import "./desktop.css";
import { Monitor, MonitorOff, Power, RotateCw } from "lucide-react";
import { useGet } from "../../api/queries";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { Card } from "../../ui/layout";
import { Empty, Loaded, Loading } from "../../ui/states";
import { Awake } from "../Awake";
import { useIsAdmin, useWorkspace } from "../context";
import { Needs } from "../Needs";
import { Live } from "./Live";
import { Readiness } from "./Readiness";
import { TurnOff, turn } from "./setting";

export default function Desktop() {
  const { workspace } = useWorkspace();
  if (!workspace.settings.desktop) return <Off />;
  return (
    <Needs permission="execute">
      <Awake>
        <On />
      </Awake>
    </Needs>
  );
}

function Off() {
  const { id, status } = useWorkspace();
  const isAdmin = useIsAdmin();
  if (!status) return <Loading />;
  if (status.backend === "e2b" || !status.enforced.filesystem) {
    return (
      <Empty icon={MonitorOff} title={t("The backend {name} has no desktop", { name: status.backend })}>
        <p>{t("Others on its machine could reach the screen.")}</p>
      </Empty>
    );
  }
  return (
    <Empty icon={Monitor} title={t("The desktop is off")}>
      <p>{t("It is a screen with a browser. The agent works on it, and you can watch or take over.")}</p>
      {isAdmin ? (
        <Button kind="primary" icon={Power} act={() => turn(id, true)}>
          {t("Turn on")}
        </Button>
      ) : (
        <p>{t("Only the admin can turn it on.")}</p>
      )}
    </Empty>
  );
}

function On() {
  const { id } = useWorkspace();
  const query = useGet("/sandboxes/{sandbox}/desktop", { sandbox: id }, { wakes: id });
  return (
    <Loaded query={query}>
      {(desktop) => {
        if (desktop.state === "off") return <Loading>{t("Starting the sandbox…")}</Loading>;
        if (desktop.prerequisites.every((each) => each.status !== "failed"))
          return <Live desktop={desktop} />;
        return (
          <div className="page">
            <Card
              title={t("The desktop cannot start yet")}
              about={t("The sandbox lacks something that it needs.")}
              actions={
                <>
                  <TurnOff />
                  <Button icon={RotateCw} act={query.refetch}>
                    {t("Check again")}
                  </Button>
                </>
              }
            >
              <Readiness of={desktop.prerequisites} />
            </Card>
          </div>
        );
      }}
    </Loaded>
  );
}
