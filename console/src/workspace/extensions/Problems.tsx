import { Link } from "wouter";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Card } from "../../ui/layout";
import { State } from "../../ui/states";
import { useWorkspace } from "../context";

/** What stands in a problem's `path` where no file is at fault. */
const NO_FILE = /^(settings\.extensions\.\w+|MCP servers)$/;

export function Problems({ of }: { of: Schemas["Problem"][] }) {
  if (!of.length) return null;
  return (
    <Card
      title={t("Problems")}
      about={t("After an error, what the file declares is left out. After a warning, it is in use.")}
    >
      <ul className="entries">
        {of.map(({ path, line, message, level }, place) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: two may be alike
          <li key={place}>
            <div className="row">
              <State value={level} />
              {NO_FILE.test(path) ? <code>{path}</code> : <FileLink path={path} line={line} />}
            </div>
            <p>{message}</p>
          </li>
        ))}
      </ul>
    </Card>
  );
}

export function FileLink({ path, line }: { path: string; line?: number | null }) {
  const { id } = useWorkspace();
  const query = new URLSearchParams({ path: path.startsWith("/") ? path : `/workspace/${path}` });
  return (
    <Link href={`~/console/workspaces/${id}/files?${query}`}>
      <code>{line ? `${path}:${line}` : path}</code>
    </Link>
  );
}
