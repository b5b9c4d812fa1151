import { RotateCw } from "lucide-react";
import type { ReactNode } from "react";
import { call } from "../../api/http";
import type { Schemas } from "../../api/types";
import { t, word } from "../../i18n";
import { pretty } from "../../lib/json";
import { Button } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Card, Facts } from "../../ui/layout";
import { Tags } from "../../ui/lists";
import { Failure, State } from "../../ui/states";
import { useMay, useWorkspace } from "../context";
import { FileLink } from "./Problems";

type Named = { name: string; description: string };

export function Catalog({ of }: { of: Schemas["WorkspaceCatalog"] }) {
  return (
    <>
      <div className="catalog">
        <Kind title={t("Agents")} where=".roost/agents/NAME.md">
          {of.agents.map((each) => (
            <Agent key={each.name} of={each} isDefault={each.name === of.default_agent} />
          ))}
        </Kind>
        <Kind title={t("MCP servers")} where=".mcp.json">
          {of.mcp_servers.map((each) => (
            <McpServer key={each.name} of={each} />
          ))}
        </Kind>
        <Kind title={t("Skills")} where=".agents/skills/NAME/SKILL.md">
          {of.skills.map((each) => (
            <Entry
              key={each.name}
              of={each}
              marks={[
                word(each.source),
                each.version !== null && `v${each.version}`,
                !each.listed && t("not listed to models"),
              ]}
            >
              {each.path && <FileLink path={each.path} />}
            </Entry>
          ))}
        </Kind>
        <Kind title={t("Plugins")}>
          {of.plugins.map((each) => (
            <Entry key={each.name} of={each} />
          ))}
        </Kind>
        <Kind title={t("Models")} where=".roost/models/*.yaml">
          {of.models.map((each) => (
            <Entry
              key={each.name}
              of={each}
              marks={[
                each.context_window !== null && t("{size} tokens of context", { size: each.context_window }),
              ]}
            />
          ))}
        </Kind>
        <Kind title={t("Declared actions")} where=".roost/actions/NAME/ACTION.yaml">
          {of.actions.map((each) => (
            <Entry key={each.name} of={each} marks={[!each.tool && t("not listed to models")]}>
              <Folded title={t("Input schema")}>{pretty(each.input_schema)}</Folded>
            </Entry>
          ))}
        </Kind>
        <Kind title={t("Hooks")} where=".roost/hooks/*.yaml">
          {of.hooks.map((each) => (
            <Entry
              key={`${each.source} ${each.name}`}
              of={each}
              marks={[word(each.source), word(each.handler)]}
            >
              <Tags of={each.events.map((event) => (each.matcher ? `${event}: ${each.matcher}` : event))} />
            </Entry>
          ))}
        </Kind>
      </div>
      <Kind title={t("Tools")}>
        {of.tools.map((each) => (
          <li key={each.name}>
            <details className="tool-entry">
              <summary>
                <code>{each.name}</code>
                <span className="grow clip muted">{each.description}</span>
                {each.read_only && <span className="badge">{t("only reads")}</span>}
              </summary>
              <p>{each.description}</p>
              <pre className="output">{pretty(each.input_schema)}</pre>
            </details>
          </li>
        ))}
      </Kind>
    </>
  );
}

function Kind({ title, where, children }: { title: string; where?: string; children: ReactNode[] }) {
  const none = where ? t("None. Declare them in {where}", { where }) : t("None");
  return (
    <Card title={title} about={!children.length && none}>
      {children.length > 0 && <ul className="entries">{children}</ul>}
    </Card>
  );
}

type EntryProps = { of: Named; marks?: (string | false)[]; end?: ReactNode; children?: ReactNode };

function Entry({ of, marks = [], end, children }: EntryProps) {
  return (
    <li aria-label={of.name}>
      <div className="row">
        <h3>{of.name}</h3>
        <small className="grow">{marks.filter(Boolean).join(" · ")}</small>
        {end}
      </div>
      {of.description && <p className="muted">{of.description}</p>}
      {children}
    </li>
  );
}

function Folded({ title, children }: { title: string; children: ReactNode }) {
  return (
    <details>
      <summary>{title}</summary>
      {typeof children === "string" ? <pre className="output">{children}</pre> : children}
    </details>
  );
}

function Agent({ of, isDefault }: { of: Schemas["AgentInfo"]; isDefault: boolean }) {
  const granted = (names: string[] | null) => (names ? <Tags of={names} /> : t("All"));
  return (
    <Entry
      of={of}
      marks={[isDefault && t("the default"), of.mode === "subagent" && word(of.mode), of.model ?? false]}
    >
      <Folded title={t("What it may use")}>
        <Facts
          of={[
            [t("Tools"), granted(of.tools)],
            [t("Declared actions"), granted(of.actions)],
            [t("Skills"), granted(of.skills)],
            [t("MCP and plugins"), granted(of.external)],
            [t("Switches to"), granted(of.switch)],
            [t("Subagents"), granted(of.subagents)],
          ]}
        />
      </Folded>
    </Entry>
  );
}

function McpServer({ of }: { of: Schemas["McpServerInfo"] }) {
  const { id } = useWorkspace();
  const mayExecute = useMay("execute");
  const { name } = of;
  async function restart() {
    const loss = t("Its calls that are under way fail.");
    if (of.state !== "ready" || (await confirm(t("Restart {name}?", { name }), t("Restart"), loss)))
      await call("post", "/sandboxes/{sandbox}/mcp-servers/{name}/restart", { sandbox: id, name });
  }
  return (
    <Entry
      of={of}
      marks={[
        word(of.source),
        of.transport,
        of.restarts > 0 && t("{count} restart|{count} restarts", { count: of.restarts }),
      ]}
      end={
        <>
          <State value={of.state} />
          {mayExecute && <Button icon={RotateCw} label={t("Restart {name}", { name })} act={restart} />}
        </>
      }
    >
      <Failure error={of.error} />
      {of.tools.length > 0 && (
        <Folded title={t("{count} tool|{count} tools", { count: of.tools.length })}>
          <Tags of={of.tools} />
        </Folded>
      )}
      {of.stderr && <Folded title="stderr">{of.stderr}</Folded>}
    </Entry>
  );
}
