import "./history.css";
import { Camera, Upload } from "lucide-react";
import { useState } from "react";
import { Link, Route, Switch, useLocation } from "wouter";
import { call } from "../../api/http";
import { refresh } from "../../api/queries";
import { t } from "../../i18n";
import { Actions, Button, PickFiles } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Checkbox, Field } from "../../ui/forms";
import { useMay, useWorkspace } from "../context";
import { Artifacts } from "./Artifacts";
import { Import } from "./Import";
import { Timeline } from "./Timeline";
import { Versions } from "./Versions";

const PARTS = [
  { path: "/", title: "Timeline" },
  { path: "/artifacts", title: "Artifacts" },
  { path: "/versions", title: "Versions" },
] as const;

export default function History() {
  const [location] = useLocation();
  const mayWrite = useMay("write");
  const [naming, setNaming] = useState(false);
  const [archive, setArchive] = useState<File>();
  const shown = PARTS.findLast((each) => location.startsWith(each.path));
  return (
    <div className="history">
      <div className="toolbar">
        <nav className="grow" aria-label={t("History")}>
          {PARTS.map((each) => (
            <Link key={each.path} href={each.path} aria-current={each === shown ? "page" : undefined}>
              {t(each.title)}
            </Link>
          ))}
        </nav>
        {mayWrite && (
          <Actions>
            {" "}
            <PickFiles icon={Upload} take={([file]) => setArchive(file)}>
              {t("Import")}
            </PickFiles>
            <Button kind="primary" icon={Camera} onClick={() => setNaming(true)}>
              {t("New snapshot")}
            </Button>
          </Actions>
        )}
      </div>
      <Switch>
        <Route path="/artifacts" component={Artifacts} />
        <Route path="/versions" component={Versions} />
        <Route path="/:chosen?">{({ chosen }) => <Timeline chosen={chosen} />}</Route>
      </Switch>
      {naming && <NewSnapshot onClose={() => setNaming(false)} />}
      {archive && <Import archive={archive} onClose={() => setArchive(undefined)} />}
    </div>
  );
}

function NewSnapshot({ onClose }: { onClose: () => void }) {
  const { id, workspace, status } = useWorkspace();
  const [, navigate] = useLocation();

  async function create({ name, system }: Record<string, string>) {
    const body = { name: name?.trim() || null, system: Boolean(system) };
    const made = await call("post", "/workspaces/{workspace}/snapshots", { workspace: id, body });
    await refresh(/\/snapshots$/);
    navigate(`/${made.id}`);
  }

  return (
    <FormDialog title={t("New snapshot")} verb={t("Create")} submit={create} onClose={onClose}>
      <Field
        label={t("Name")}
        hint={t("It holds the workspace and the home, and stays until you delete it.")}
      >
        <input name="name" placeholder={t("Optional")} autoComplete="off" />
      </Field>
      {workspace.settings.root && status?.backend === "docker" && (
        <Checkbox name="system" label={t("Also the container's system")} />
      )}
    </FormDialog>
  );
}
