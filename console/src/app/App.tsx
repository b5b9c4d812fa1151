import "./app.css";
import { Compass } from "lucide-react";
import { Suspense, useEffect } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { reachable, token } from "../api/http";
import { useGet } from "../api/queries";
import { language, t } from "../i18n";
import { useStore } from "../lib/store";
import { AdminOnly } from "../server/AdminOnly";
import { SERVER_PAGES } from "../server/pages";
import { Toasts } from "../ui/actions";
import { Boundary } from "../ui/Boundary";
import { Confirmation } from "../ui/dialogs";
import { Empty, Failure, Loaded, Loading, Note } from "../ui/states";
import { Needs } from "../workspace/Needs";
import { WorkspaceView } from "../workspace/WorkspaceView";
import { Connect } from "../workspaces/Connect";
import { Workspaces } from "../workspaces/Workspaces";
import { Sidebar } from "./Sidebar";
import { SignIn } from "./SignIn";

export function App() {
  const spoken = useStore(language);
  const bearer = useStore(token);
  useEffect(() => {
    document.documentElement.lang = spoken;
  }, [spoken]);
  return (
    <div className="app" key={`${spoken} ${bearer}`}>
      {bearer ? <SignedIn /> : <SignIn />}
      <Confirmation />
      <Toasts />
    </div>
  );
}

function SignedIn() {
  const online = useStore(reachable);
  const [location] = useLocation();
  const system = useGet("/system", {}, { every: online ? 30 : 1 });
  return (
    <>
      <Sidebar />
      <main>
        {!online && <Note tone="warn">{t("The connection to the server is lost. Trying again…")}</Note>}
        <Boundary of={location} instead={broken}>
          <Suspense fallback={<Loading />}>
            <Loaded query={system}>{() => <Views />}</Loaded>
          </Suspense>
        </Boundary>
      </main>
    </>
  );
}

function Views() {
  return (
    <Switch>
      <Route path="/">
        <Redirect to="/workspaces" replace />
      </Route>
      <Route path="/workspaces">
        <Needs permission="read">
          <Workspaces />
        </Needs>
      </Route>
      <Route path="/connect" component={Connect} />
      <Route path="/workspaces/:name" nest>
        {({ name }) => (
          <Needs permission="read">
            <WorkspaceView key={name} name={name} />
          </Needs>
        )}
      </Route>
      {SERVER_PAGES.map(({ path, View }) => (
        <Route key={path} path={path} nest>
          <AdminOnly>
            <View />
          </AdminOnly>
        </Route>
      ))}
      <Empty icon={Compass} title={t("There is no such page")}>
        <Link href="/workspaces">{t("Workspaces")}</Link>
      </Empty>
    </Switch>
  );
}

/** Such as for a part of the console that can no longer be fetched, after an upgrade. */
function broken(error: unknown) {
  return (
    <div className="page">
      <Failure error={error} retry={() => location.reload()} />
    </div>
  );
}
