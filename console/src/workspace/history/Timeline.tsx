import { SearchX } from "lucide-react";
import { Fragment, useState } from "react";
import { Link } from "wouter";
import { useAll } from "../../api/queries";
import { language, t } from "../../i18n";
import { Checkbox } from "../../ui/forms";
import { Time } from "../../ui/layout";
import { Empty, Loaded } from "../../ui/states";
import { useWorkspace } from "../context";
import { Moment, Now } from "./Moment";
import { deedOf, type Snapshot, titleOf } from "./names";

/** `chosen` is a snapshot's id or name, or `now`. */
export function Timeline({ chosen }: { chosen: string | undefined }) {
  const { id } = useWorkspace();
  const list = useAll("/workspaces/{workspace}/snapshots", { workspace: id, limit: 1000 });
  const [checkpoints, setCheckpoints] = useState(true);
  const present = !chosen || chosen === "now";
  return (
    <Loaded query={list}>
      {(all) => {
        const found = present ? undefined : all.find((each) => each.id === chosen || each.name === chosen);
        const listed = all.filter((each) => checkpoints || each.reason === "requested" || each === found);
        return (
          <div className={chosen ? "split chosen" : "split"}>
            <aside>
              <nav className="scroll choices timeline" aria-label={t("Timeline")}>
                <Link href="/now" className="now" aria-current={present ? "page" : undefined}>
                  <strong>{t("Now")}</strong>
                </Link>
                <Entries newestFirst={listed.toReversed()} current={found} />
                {!listed.length && (
                  <small>
                    {all.length
                      ? t("No snapshot has been taken.")
                      : t("Checkpoints appear here as files change.")}
                  </small>
                )}
              </nav>
              <footer>
                <Checkbox
                  label={t("Show checkpoints")}
                  checked={checkpoints}
                  onChange={(event) => setCheckpoints(event.target.checked)}
                />
              </footer>
            </aside>
            <section>
              {present && <Now all={all} />}
              {found && <Moment key={found.id} snapshot={found} listed={listed} />}
              {!present && !found && (
                <Empty icon={SearchX} title={t("There is no such snapshot")}>
                  <p>{t("It was deleted, or it was a checkpoint that has been thinned out.")}</p>
                  <Link href="/">{t("Timeline")}</Link>
                </Empty>
              )}
            </section>
          </div>
        );
      }}
    </Loaded>
  );
}

function Entries({ newestFirst, current }: { newestFirst: Snapshot[]; current: Snapshot | undefined }) {
  const format = new Intl.DateTimeFormat(language.value, { dateStyle: "medium" });
  const days = newestFirst.map((each) => format.format(new Date(each.created_at)));
  return newestFirst.map((each, place) => (
    <Fragment key={each.id}>
      {days[place] !== days[place - 1] && <small>{days[place]}</small>}
      <Link
        href={`/${each.id}`}
        className={each.reason === "requested" ? "requested" : undefined}
        aria-current={each === current ? "page" : undefined}
      >
        <span>
          <span className="grow clip">{titleOf(each)}</span>
          <small>
            <Time value={each.created_at} exact />
          </small>
        </span>
        {Boolean(each.changed) && (
          <small className="clip">
            {[
              t("{count} change|{count} changes", { count: each.changed ?? 0 }),
              ...(each.actors ?? []).map(deedOf),
            ].join(" · ")}
          </small>
        )}
      </Link>
    </Fragment>
  ));
}
