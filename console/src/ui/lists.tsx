/** Short lists: shown, chosen from, and edited. */

import "./lists.css";
import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "../i18n";
import { Button } from "./actions";
import { Checkbox } from "./forms";

export function Tags({ of }: { of: string[] }) {
  if (!of.length) return <span className="muted">{t("None")}</span>;
  return (
    <span className="tags">
      {[...new Set(of)].map((each) => (
        <code key={each}>{each}</code>
      ))}
    </span>
  );
}

type GroupProps = { label: string; hint?: ReactNode; children: ReactNode };

/** As `Field`, around several inputs. */
export function Group({ label, hint, children }: GroupProps) {
  return (
    <fieldset className="group">
      <legend>{label}</legend>
      {children}
      {hint && <small>{hint}</small>}
    </fieldset>
  );
}

type TicksProps<T> = {
  among: readonly T[];
  chosen: T[];
  onChange: (chosen: T[]) => void;
  label?: (each: T) => string;
};

export function Ticks<T>({ among, chosen, onChange, label = String }: TicksProps<T>) {
  return (
    <div className="ticks">
      {among.map((each) => (
        <Checkbox
          key={String(each)}
          label={label(each)}
          checked={chosen.includes(each)}
          onChange={({ target }) =>
            onChange(target.checked ? [...chosen, each] : chosen.filter((other) => other !== each))
          }
        />
      ))}
    </div>
  );
}

type RowsProps<T> = Omit<GroupProps, "children"> & {
  /** The words on the button that adds `blank`. */
  add: string;
  blank: T;
  of: T[];
  onChange: (rows: T[]) => void;
  children: (row: T, change: (part: Partial<T>) => void) => ReactNode;
};

export function Rows<T extends object>({ add, blank, of, onChange, children, ...group }: RowsProps<T>) {
  return (
    <Group {...group}>
      {of.map((row, place) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a row has no name, and its inputs keep no state
        <div key={place} className="edited-row">
          <div>
            {children(row, (part) =>
              onChange(of.map((each, at) => (at === place ? { ...row, ...part } : each))),
            )}
          </div>
          <Button icon={X} label={t("Remove")} onClick={() => onChange(of.filter((_, at) => at !== place))} />
        </div>
      ))}
      <Button icon={Plus} onClick={() => onChange([...of, blank])}>
        {add}
      </Button>
    </Group>
  );
}

type CellProps = { label: string; value: string; onChange: (text: string) => void; required?: boolean };

/** A text in one of `Rows`. */
export function Cell({ label, onChange, ...rest }: CellProps) {
  return (
    <input
      className="mono"
      aria-label={label}
      placeholder={label}
      spellCheck={false}
      autoCapitalize="off"
      onChange={(event) => onChange(event.target.value)}
      {...rest}
    />
  );
}
