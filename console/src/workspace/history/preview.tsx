/** A restore and an import are both tried dry first, and what that says is what a person agrees to. */

import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Checkbox } from "../../ui/forms";
import { Note, State } from "../../ui/states";
import { useWorkspace } from "../context";

type Outcome = Schemas["Restored"];

/** It runs once for each `key`, and is forgotten with its dialog. */
export function useDryRun<T extends Outcome>(key: string, run: (signal: AbortSignal) => Promise<T>) {
  const queryFn = ({ signal }: { signal: AbortSignal }) => run(signal);
  return useQuery({ queryKey: ["dry run", key], queryFn, staleTime: "static", gcTime: 0, retry: false });
}

export function counted({ added, modified, deleted }: Outcome): string {
  return t("{added} added, {modified} modified, {deleted} deleted", { added, modified, deleted });
}

export const unlisted = (of: Outcome) => of.added + of.modified + of.deleted - of.files.length;

type PreviewProps = {
  of: Outcome;
  /** Draws a file's name. */
  name: (path: string) => ReactNode;
  /** They stand above the list. */
  children?: ReactNode;
};

export function Preview({ of, name, children }: PreviewProps) {
  if (!of.files.length && !of.spared?.length) return <Note>{t("No file would change.")}</Note>;
  return (
    <>
      <div className="row">
        <p className="grow">{counted(of)}</p>
        {children}
      </div>
      {of.files.length > 0 && (
        <ul className="preview-files">
          {of.files.map(({ path, change }) => (
            <li key={path}>
              <span className="grow mono">{name(path)}</span>
              <State value={change} />
            </li>
          ))}
          {unlisted(of) > 0 && <li className="muted">{t("and {count} more", { count: unlisted(of) })}</li>}
        </ul>
      )}
      {Boolean(of.spared?.length) && (
        <small>{t("Left as they are: {paths}", { paths: of.spared?.join(", ") ?? "" })}</small>
      )}
      <small>{t("A safety snapshot is taken first, so you can take this back.")}</small>
    </>
  );
}

/** The field `allow_deletions`, which only an attached folder needs. */
export function AllowDeletions({ count }: { count: number }) {
  const folder = useWorkspace().workspace.attach;
  if (!folder || !count) return null;
  const label = t("Delete {count} file from {folder}|Delete {count} files from {folder}", { count, folder });
  return <Checkbox name="allow_deletions" required label={label} />;
}
