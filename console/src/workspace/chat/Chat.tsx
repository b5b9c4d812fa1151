import "./chat.css";
import { Plus } from "lucide-react";
import { Link, useLocation } from "wouter";
import { useAll } from "../../api/queries";
import { t } from "../../i18n";
import { Time } from "../../ui/layout";
import { Loaded } from "../../ui/states";
import { useWorkspace } from "../context";
import { NewSession } from "./NewSession";
import { Session } from "./Session";

export default function Chat() {
  const { id } = useWorkspace();
  const chosen = useLocation()[0].slice(1);
  const sessions = useAll("/workspaces/{workspace}/sessions", { workspace: id, limit: 1000 });
  return (
    <div className={chosen ? "split chat chosen" : "split chat"}>
      <aside aria-label={t("Sessions")}>
        <div className="toolbar">
          <Link href="/new" className="button grow">
            <Plus />
            {t("New session")}
          </Link>
        </div>
        <nav className="scroll choices">
          <Loaded query={sessions} empty={<p className="muted">{t("No sessions yet.")}</p>}>
            {(all) =>
              all.toReversed().map((each) => (
                <Link
                  key={each.id}
                  href={`/${each.id}`}
                  aria-current={each.id === chosen ? "page" : undefined}
                >
                  <div className="clip">{each.title ?? each.agent ?? t("Untitled")}</div>
                  <small>
                    <Time value={each.created_at} />
                  </small>
                </Link>
              ))
            }
          </Loaded>
        </nav>
      </aside>
      <section>{chosen && chosen !== "new" ? <Session key={chosen} id={chosen} /> : <NewSession />}</section>
    </div>
  );
}
