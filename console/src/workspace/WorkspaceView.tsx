import "./workspace.css";
import { SearchX } from "lucide-react";
import { Suspense, useEffect, useMemo, useRef } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";
import { hasCode } from "../api/http";
import { useAll, useGet } from "../api/queries";
import type { Workspace } from "../api/types";
import { t } from "../i18n";
import { useTitle } from "../ui/layout";
import { Empty, Loaded, Loading, State } from "../ui/states";
import { WorkspaceContext } from "./context";
import { Feed } from "./feed";
import { TaskProgress } from "./TaskProgress";
import { TABS } from "./tabs";

export function WorkspaceView({ name }: { name: string }) {
  const query = useGet("/workspaces/{workspace}", { workspace: name }, { every: 15 });
  if (hasCode(query.error, "not_found")) {
    return (
      <Empty icon={SearchX} title={t("There is no workspace {name}", { name })}>
        <Link href="~/console/workspaces">{t("Workspaces")}</Link>
      </Empty>
    );
  }
  return <Loaded query={query}>{(workspace) => <Tabs key={workspace.id} workspace={workspace} />}</Loaded>;
}

function Tabs({ workspace }: { workspace: Workspace }) {
  const { id } = workspace;
  const [location] = useLocation();
  const status = useGet("/sandboxes/{sandbox}", { sandbox: id }).data;
  const waiting = useAll("/approvals", { workspace: id, status: "pending" }).data?.length;
  const feed = useMemo(() => new Feed(id), [id]);
  const current = useMemo(() => ({ workspace, id, status, feed }), [workspace, id, status, feed]);
  const shown = TABS.find((tab) => location.startsWith(tab.path));
  const nav = useRef<HTMLElement>(null);
  useTitle(shown ? `${t(shown.title)} · ${workspace.name}` : workspace.name);

  useEffect(() => {
    const following = new AbortController();
    void feed.run(following.signal);
    return () => following.abort();
  }, [feed]);

  useEffect(() => {
    if (shown)
      nav.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  }, [shown]);

  return (
    <WorkspaceContext value={current}>
      <header className="workspace-head">
        <div className="row">
          <h1>{workspace.name}</h1>
          <State value={status?.state ?? workspace.state} />
          <small className="grow clip">{workspace.attach}</small>
          <TaskProgress of={status?.progress} />
        </div>
        <nav ref={nav} aria-label={t("Workspace")}>
          {TABS.map((tab) => (
            <Link key={tab.path} href={tab.path} aria-current={tab === shown ? "page" : undefined}>
              <tab.icon />
              {t(tab.title)}
              {tab.path === "/approvals" && waiting ? <span className="badge warn">{waiting}</span> : null}
            </Link>
          ))}
        </nav>
      </header>
      <div className="tab">
        <Suspense fallback={<Loading />}>
          <Switch>
            {TABS.map(({ path, View }) => (
              <Route key={path} path={path} nest>
                <View />
              </Route>
            ))}
            <Redirect to="/chat" replace />
          </Switch>
        </Suspense>
      </div>
    </WorkspaceContext>
  );
}
