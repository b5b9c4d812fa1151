import { useGet } from "../../api/queries";
import { t } from "../../i18n";
import { Loaded, Note } from "../../ui/states";
import { useWorkspace } from "../context";
import { OpenConnections, RecentConnections } from "./Connections";
import { Overlay } from "./Overlay";
import { Rules } from "./Rules";

export default function Network() {
  const { id, workspace } = useWorkspace();
  // No event tells of a connection's end, or of an overlay's state.
  const query = useGet("/sandboxes/{sandbox}/network", { sandbox: id }, { every: 3 });
  const { mode, deny, forward } = workspace.settings.network;
  const hasRules = mode !== "public" || deny.length > 0 || forward.length > 0;
  return (
    <div className="page">
      <Loaded query={query}>
        {({ enforced, connections, overlay }) =>
          enforced ? (
            <>
              <div className="columns">
                <Rules />
                <Overlay status={overlay} />
              </div>
              <OpenConnections of={connections} />
              <RecentConnections />
            </>
          ) : (
            <>
              <Note tone="warn">
                <p>
                  {t(
                    "This workspace's backend enforces no network rules. Commands have the network of the machine that they run on, and their connections are not recorded.",
                  )}
                </p>
              </Note>
              {hasRules && <Rules />}
            </>
          )
        }
      </Loaded>
    </div>
  );
}
