import "./extensions.css";
import { Play } from "lucide-react";
import { useGet } from "../../api/queries";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { Failure, Loaded, Note } from "../../ui/states";
import { useEvents, useStart, useWorkspace } from "../context";
import { Bindings } from "./Bindings";
import { Catalog } from "./Catalog";
import { Problems } from "./Problems";

const CATALOG = /\/catalog$/;

export default function Extensions() {
  const { id, status, feed } = useWorkspace();
  const asleep = status && !status.started_at && status.state !== "starting";
  // Each reading would try another start, whose failure would call for another reading.
  const broken = asleep && status.error;
  const query = useGet(
    "/workspaces/{workspace}/catalog",
    { workspace: id },
    { wakes: id, enabled: Boolean(status) && !broken },
  );
  useEvents((event) => {
    const edited =
      event.type === "file.changed" || (event.type === "snapshot.created" && event.reason !== "flush");
    if (edited) feed.outdate(CATALOG);
  });
  const start = useStart(id);

  return (
    <div className="page">
      {broken && <Failure error={broken} retry={start} />}
      {asleep && !broken && query.data && (
        <Note>
          <p>{t("The sandbox is not running. This is the catalog as it last was.")}</p>
          <Button icon={Play} act={start}>
            {t("Start")}
          </Button>
        </Note>
      )}
      {query.data && <Problems of={query.data.problems} />}
      <Bindings />
      {(query.data || !broken) && <Loaded query={query}>{(catalog) => <Catalog of={catalog} />}</Loaded>}
    </div>
  );
}
