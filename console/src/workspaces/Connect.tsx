import { useGet } from "../api/queries";
import { t } from "../i18n";
import { Card, Page, Snippet } from "../ui/layout";
import { Loaded } from "../ui/states";

export function Connect() {
  return (
    <Page title={t("Connect")} about={t("Roost runs an agent for you, or gives your own a workspace.")}>
      <Ways />
    </Page>
  );
}

const MODEL = `export ROOST_MODEL=anthropic:NAME ANTHROPIC_API_KEY=...
roost serve`;
const LOCAL_MODEL = `export ROOST_MODEL=openai-compatible:NAME ROOST_MODEL_URL=http://localhost:8080/v1
roost serve`;
const STDIO = `{"mcpServers": {"roost": {"command": "roost", "args": ["mcp", "WORKSPACE"]}}}`;
const E2B = `eval "$(roost env)"
python -c 'from e2b import Sandbox; print(Sandbox.create().commands.run("uname").stdout)'`;

export function Ways() {
  return (
    <Loaded query={useGet("/system", {})}>
      {({ model }) => (
        <>
          <Card
            title={t("A model")}
            about={t("For the Chat tab and “roost run”. Start the server with a model and its key.")}
            actions={
              <span className={model ? "badge state good" : "badge state"}>
                {model ?? t("No model is set")}
              </span>
            }
          >
            <Snippet>{MODEL}</Snippet>
            <small>{t("Or with any server that speaks OpenAI's Chat Completions:")}</small>
            <Snippet>{LOCAL_MODEL}</Snippet>
          </Card>
          <Card
            title={t("An MCP client")}
            about={t("Add this to its settings, and it has a workspace's tools.")}
          >
            <Snippet>{STDIO}</Snippet>
            <small>{t("From another machine, use this address, with a token as the bearer:")}</small>
            <Snippet>{`${location.origin}/api/v1/sandboxes/WORKSPACE/mcp`}</Snippet>
          </Card>
          <Card
            title={t("An E2B program")}
            about={t("It runs as it is, and each of its sandboxes shows here.")}
          >
            <Snippet>{E2B}</Snippet>
          </Card>
        </>
      )}
    </Loaded>
  );
}
