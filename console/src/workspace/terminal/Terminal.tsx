import "./terminal.css";
import { Plus, SquareTerminal, X } from "lucide-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { call } from "../../api/http";
import { refresh, useAll } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { useWayOut } from "../../ui/keys";
import { Empty, Failure, Loaded, Loading } from "../../ui/states";
import { Awake } from "../Awake";
import { useWorkspace } from "../context";
import { Needs } from "../Needs";
import { startTerminal } from "./line";
import { Screen } from "./Screen";

type Process = Schemas["Process"];

/** By workspace, the terminal that its tab returns to. */
const lastUsed = new Map<string, string>();

export default function Terminal() {
  return (
    <Needs permission="execute">
      <Awake>
        <Listed />
      </Awake>
    </Needs>
  );
}

function Listed() {
  const { id } = useWorkspace();
  const list = useAll("/sandboxes/{sandbox}/processes", { sandbox: id }, { wakes: id });
  if (!list.isFetchedAfterMount) return <Loading />; // an old list may be of an earlier sandbox
  return <Loaded query={list}>{(all) => <Terminals all={all.filter((each) => each.terminal)} />}</Loaded>;
}

function Terminals({ all }: { all: Process[] }) {
  const { id } = useWorkspace();
  const [location, navigate] = useLocation();
  const [starting, setStarting] = useState(false);
  const [error, setError] = useState<unknown>();
  const strip = useRef<HTMLDivElement>(null);
  const wayOut = useWayOut(strip);
  const chosen = all.find((each) => location === `/${each.id}`);
  const running = all.filter((each) => each.running);
  const nameOf = (each: Process) => t("Terminal {number}", { number: all.indexOf(each) + 1 });

  async function start() {
    setStarting(true);
    setError(undefined);
    try {
      const process = await startTerminal(id);
      await refresh(/\/processes$/);
      if (strip.current) navigate(`/${process}`, { replace: !chosen });
    } catch (failure) {
      setError(failure);
    }
    setStarting(false);
  }

  async function close(each: Process) {
    const title = t("Close {name}?", { name: nameOf(each) });
    if (each.running) {
      if (!(await confirm(title, t("End it"), t("Its shell ends, with all that runs in it.")))) return;
      await call("delete", "/sandboxes/{sandbox}/processes/{process}", { sandbox: id, process: each.id });
      await refresh(/\/processes$/);
    }
    const next = running.findLast((other) => other !== each);
    if (each === chosen && strip.current) navigate(`/${next?.id ?? "none"}`, { replace: true });
  }

  const arrive = useEffectEvent(() => {
    const known = running.find((each) => each.id === lastUsed.get(id)) ?? running[0];
    if (known) navigate(`/${known.id}`, { replace: true });
    else if (!starting) void start();
  });
  useEffect(() => {
    if (location === "/") arrive();
    else lastUsed.set(id, location.slice(1));
  }, [id, location]);

  return (
    <div className="terminals">
      <div className="toolbar" ref={strip}>
        <nav aria-label={t("Terminals")}>
          {all
            .filter((each) => each.running || each === chosen)
            .map((each) => (
              <div key={each.id}>
                <Link href={`/${each.id}`} aria-current={each === chosen ? "page" : undefined}>
                  {nameOf(each)}
                </Link>
                <Button icon={X} label={t("Close {name}", { name: nameOf(each) })} act={() => close(each)} />
              </div>
            ))}
        </nav>
        <Button icon={Plus} label={t("New terminal")} busy={starting} onClick={() => starting || start()} />
        <small className="grow clip">{chosen && t("Shift+Esc leaves the terminal")}</small>
      </div>
      <Failure error={error} />
      {chosen ? (
        <section aria-label={nameOf(chosen)} {...wayOut}>
          <Screen key={chosen.id} process={chosen.id} />
        </section>
      ) : starting ? (
        <Loading />
      ) : (
        <Empty icon={SquareTerminal} title={t("No terminal is open here")}>
          <p>{t("A terminal lasts until its shell exits or the sandbox stops.")}</p>
          <Button kind="primary" icon={Plus} onClick={start}>
            {t("Open a terminal")}
          </Button>
        </Empty>
      )}
    </div>
  );
}
