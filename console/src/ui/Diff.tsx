import { useState } from "react";
import type { Schemas } from "../api/types";
import { t } from "../i18n";
import { Button } from "./actions";
import { State } from "./states";

const AT_ONCE = 400;
const KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

/** A unified diff. */
export function Patch({ text }: { text: string }) {
  const [shown, setShown] = useState(AT_ONCE);
  const lines = text
    .slice(Math.max(text.search(/^@@/m), 0))
    .replace(/\n$/, "")
    .split("\n");
  return (
    <div className="patch">
      <pre>
        {lines.slice(0, shown).map((line, place) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: the lines never move
          <span key={place} className={KINDS[line[0] ?? ""]}>{`${line}\n`}</span>
        ))}
      </pre>
      {lines.length > shown && <Button onClick={() => setShown(shown * 4)}>{t("Show more")}</Button>}
    </div>
  );
}

export function Differences({ of }: { of: Schemas["Difference"][] }) {
  return (
    <div className="differences">
      {of.map((each) => (
        <Difference key={each.path} of={each} atFirst={of.length <= 5} />
      ))}
    </div>
  );
}

function Difference({ of, atFirst }: { of: Schemas["Difference"]; atFirst: boolean }) {
  const [open, setOpen] = useState(atFirst);
  const name = (
    <>
      <code>{of.type === "directory" ? `${of.path}/` : of.path}</code>
      <State value={of.change} />
    </>
  );
  if (!of.patch) return <div className="summary">{name}</div>;
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{name}</summary>
      {open && <Patch text={of.patch} />}
    </details>
  );
}
