/** One entry of the timeline, in full. */

import { ArrowLeft, RotateCcw, RotateCw, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useLocation, useSearchParams } from "wouter";
import { call } from "../../api/http";
import { refresh } from "../../api/queries";
import { language, t, word } from "../../i18n";
import { bytes } from "../../lib/format";
import { Actions, Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { useMay, useWorkspace } from "../context";
import { Authors } from "./Authors";
import { Changes } from "./Changes";
import { Export, Fork } from "./copies";
import { type Snapshot, titleOf } from "./names";
import { Restore } from "./Restore";

type FrameProps = { title: string; about: string; actions: ReactNode; children: ReactNode };

function Frame({ title, about, actions, children }: FrameProps) {
  return (
    <div className="scroll">
      <div className="page">
        <header>
          <div className="row">
            <span className="narrow">
              <Link href="/" className="button quiet icon" aria-label={t("Back")}>
                <ArrowLeft />
              </Link>
            </span>
            <div className="grow">
              <h2>{title}</h2>
              <p>{about}</p>
            </div>
          </div>
          <Actions>{actions}</Actions>
        </header>
        {children}
      </div>
    </div>
  );
}

export function Now({ all }: { all: Snapshot[] }) {
  const last = all.findLast((each) => each.reason === "requested");
  return (
    <Frame
      title={t("Now")}
      about={
        last
          ? t("What has changed since {name}", { name: titleOf(last) })
          : t("What has changed since the beginning")
      }
      actions={
        <>
          <Button icon={RotateCw} label={t("Compare again")} act={() => refresh(/\/diff$/)} />
          <Export snapshot="now" />
          <Fork snapshot="now" />
        </>
      }
    >
      <Changes from={last?.id} to="now" />
    </Frame>
  );
}

/** `listed` are the timeline's entries, oldest first. */
export function Moment({ snapshot, listed }: { snapshot: Snapshot; listed: Snapshot[] }) {
  const { id } = useWorkspace();
  const [, navigate] = useLocation();
  const mayWrite = useMay("write");
  const [restoring, setRestoring] = useState(false);
  const name = titleOf(snapshot);
  const skipped = snapshot.skipped ?? [];

  async function remove() {
    const loss = t("Nobody can go back to it afterwards. The present files stay as they are.");
    if (!(await confirm(t("Delete {name}?", { name }), t("Delete"), loss))) return;
    await call("delete", "/workspaces/{workspace}/snapshots/{snapshot}", {
      workspace: id,
      snapshot: snapshot.id,
    });
    await refresh(/\/snapshots$/); // or the present would be compared with it
    navigate("/", { replace: true });
  }

  const facts = [
    new Date(snapshot.created_at).toLocaleString(language.value, {
      dateStyle: "medium",
      timeStyle: "medium",
    }),
    t("{count} entry|{count} entries", { count: snapshot.entries }),
    bytes(snapshot.size),
    snapshot.system && t("with the system of {image}", { image: snapshot.system.image }),
  ];
  return (
    <Frame
      title={name}
      about={facts.filter(Boolean).join(" · ")}
      actions={
        <>
          {mayWrite && (
            <Button icon={RotateCcw} onClick={() => setRestoring(true)}>
              {t("Restore")}
            </Button>
          )}
          <Export snapshot={snapshot.id} />
          <Fork snapshot={snapshot.id} hasSystem={Boolean(snapshot.system)} />
          {mayWrite && <Button icon={Trash2} label={t("Delete {name}", { name })} act={remove} />}
        </>
      }
    >
      <Authors of={snapshot} />
      <Comparison snapshot={snapshot} listed={listed} />
      {skipped.length > 0 && (
        <details>
          <summary className="muted">{t("What it does not hold")}</summary>
          <pre className="output">
            {skipped.map((each) => `${each.path} (${word(each.reason)})`).join("\n")}
          </pre>
        </details>
      )}
      {restoring && <Restore snapshot={snapshot} onClose={() => setRestoring(false)} />}
    </Frame>
  );
}

/** Always from the older to the newer. */
function Comparison({ snapshot, listed }: { snapshot: Snapshot; listed: Snapshot[] }) {
  const [search, setSearch] = useSearchParams();
  const place = listed.indexOf(snapshot);
  const previous = listed[place - 1];
  const named = listed.filter((each) => each.name && each !== snapshot && each !== previous);
  const wanted = search.get("with");
  const other = wanted === "now" ? undefined : (named.find((each) => each.id === wanted) ?? previous);
  const otherId = other?.id ?? "now";
  return (
    <>
      <label className="row">
        <span className="muted">{t("Compared with")}</span>
        <select
          value={otherId}
          onChange={(event) => setSearch({ with: event.target.value }, { replace: true })}
        >
          {previous && <option value={previous.id}>{t("The entry before")}</option>}
          <option value="now">{t("Now")}</option>
          {named.map((each) => (
            <option key={each.id} value={each.id}>
              {each.name}
            </option>
          ))}
        </select>
      </label>
      {other && listed.indexOf(other) < place ? (
        <Changes from={otherId} to={snapshot.id} />
      ) : (
        <Changes from={snapshot.id} to={otherId} />
      )}
    </>
  );
}
