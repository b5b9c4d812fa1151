import { Link } from "wouter";
import { useGet } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Facts } from "../../ui/layout";
import { Loaded, Note, State } from "../../ui/states";
import { useWorkspace } from "../context";
import { ended } from "../ending";

type Process = Schemas["Process"];

// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours, movements and titles
const ESCAPES = /\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))/g;

export function Outcome({ of }: { of: Process }) {
  if (of.running) return <State value="running" />;
  return <span className={of.exit_code ? "badge bad" : "badge"}>{ended(of)}</span>;
}

export function ProcessDetails({ process }: { process: Process }) {
  const { id } = useWorkspace();
  const values = { sandbox: id, process: process.id };
  const output = useGet("/sandboxes/{sandbox}/processes/{process}/output", values, { wakes: id, every: 2 });
  const alive = process.children.map((each) => `${each.pid} ${each.command}`).join("\n");
  return (
    <>
      <pre className="output">{process.command}</pre>
      <Facts
        of={[
          [t("State"), <Outcome key="state" of={process} />],
          [t("Reason"), process.cause],
          [t("Folder"), <code key="cwd">{process.cwd}</code>],
          [t("Processes"), alive && <pre key="alive">{alive}</pre>],
          [
            t("Terminal"),
            process.terminal && (
              <Link key="terminal" href={`~/console/workspaces/${id}/terminal/${process.id}`}>
                {t("Open")}
              </Link>
            ),
          ],
        ]}
      />
      <Loaded query={output}>
        {({ stdout, stderr, hint }) => (
          <>
            <Stream name="stdout" text={stdout} />
            <Stream name="stderr" text={stderr} />
            {!stdout && !stderr && <p className="muted">{t("It has no output.")}</p>}
            {hint && <Note>{hint}</Note>}
          </>
        )}
      </Loaded>
    </>
  );
}

function Stream({ name, text }: { name: string; text: string | undefined }) {
  if (!text) return null;
  return (
    <section className="stream" aria-label={name}>
      <small>{name}</small>
      <div className="output">
        <pre>{text.replace(ESCAPES, "")}</pre>
      </div>
    </section>
  );
}
