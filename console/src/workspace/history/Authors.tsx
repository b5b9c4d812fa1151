import { t, word } from "../../i18n";
import { Table } from "../../ui/layout";
import type { Snapshot } from "./names";

const NAMED = 8;

/** Who changed which files. Where several were at work at once, a file is listed with each. */
export function Authors({ of: { actors = [], files = [], changed = 0 } }: { of: Snapshot }) {
  const rows = actors
    .map((actor, place) => ({
      actor,
      place,
      paths: files.filter((each) => each.by.includes(place)).map((each) => each.path),
    }))
    .filter(({ paths }) => paths.length);
  if (!rows.length) return null;
  return (
    <div className="authors">
      <Table head={[t("Changed by"), t("Files")]}>
        {rows.map(({ actor, place, paths }) => (
          <tr key={place}>
            <td>
              <span className="badge">{word(actor.via)}</span> {actor.tool}
              {actor.command && <pre>{actor.command}</pre>}
            </td>
            <td>
              <pre>{paths.slice(0, NAMED).join("\n")}</pre>
              {paths.length > NAMED && (
                <details>
                  <summary className="muted">
                    {t("and {count} more", { count: paths.length - NAMED })}
                  </summary>
                  <pre>{paths.slice(NAMED).join("\n")}</pre>
                </details>
              )}
            </td>
          </tr>
        ))}
      </Table>
      {changed > files.length && (
        <small>
          {t("Who made them is recorded for the first {count} changes.", { count: files.length })}
        </small>
      )}
    </div>
  );
}
