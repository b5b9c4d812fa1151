import { BookOpen, Search, Upload } from "lucide-react";
import { useState } from "react";
import { Link, useSearchParams } from "wouter";
import { call } from "../../api/http";
import { allOf, queries, useAll, useGet, usePages } from "../../api/queries";
import type { Schemas, Workspace } from "../../api/types";
import { t, word } from "../../i18n";
import { bytes } from "../../lib/format";
import { Actions, Button, PickFiles, tell } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";
import { Checkbox } from "../../ui/forms";
import { Card, Table, Time } from "../../ui/layout";
import { Empty, Loaded, More } from "../../ui/states";
import { Delete } from "../named";

type Base = { workspace: string; plugin: string };

const ROUTE = "/workspaces/{workspace}/knowledge";

export function Knowledge({ of: { name, state } }: { of: Schemas["Plugin"] }) {
  const workspaces = useAll("/workspaces", { limit: 1000 });
  const [search, setSearch] = useSearchParams();
  const binds = ({ settings: { extensions } }: Workspace) =>
    extensions.plugins === "all" || extensions.plugins.includes(name);
  const binding = workspaces.data?.filter(binds) ?? [];
  const wanted = search.get("workspace");
  const chosen = wanted ? binding.find(({ id }) => id === wanted) : binding[0];

  function content() {
    if (state !== "ready")
      return <p className="muted">{t("Its documents can be reached while the plugin is ready.")}</p>;
    if (chosen) return <Documents key={chosen.id} workspace={chosen.id} plugin={name} />;
    return (
      <Empty
        icon={BookOpen}
        title={binding.length ? t("Choose a workspace") : t("No workspace binds this plugin")}
      >
        <p>{t("Documents belong to a workspace that binds the plugin, in its Extensions tab.")}</p>
        <Link href="~/console/workspaces">{t("Workspaces")}</Link>
      </Empty>
    );
  }

  return (
    <Card
      title={t("Knowledge base")}
      about={t("Text, Markdown and PDF that a workspace's agents can search.")}
      actions={
        binding.length > 0 && (
          <select
            aria-label={t("Workspace")}
            value={chosen?.id ?? ""}
            onChange={(event) => setSearch({ workspace: event.target.value })}
          >
            {!chosen && <option value="">{t("Choose…")}</option>}
            {binding.map((each) => (
              <option key={each.id} value={each.id}>
                {each.name}
              </option>
            ))}
          </select>
        )
      }
    >
      <Loaded query={workspaces}>{content}</Loaded>
    </Card>
  );
}

function Documents(base: Base) {
  const list = usePages(ROUTE, base);
  const [shared, setShared] = useState(false);
  const [query, setQuery] = useState("");

  async function upload(files: File[]) {
    const documents = await queries.fetchQuery(allOf(ROUTE, { ...base, limit: 1000 }));
    const known = new Set(documents.map(({ source }) => source));
    const taken = files.map(({ name }) => name).filter((name) => known.has(name));
    if (
      taken.length &&
      !(await confirm(t("Replace the documents of these names?"), t("Replace"), taken.join(", ")))
    )
      return;
    for (const body of files) {
      // One that is refused does not keep the others out.
      await call("put", ROUTE, { ...base, source: body.name, shared, body }).catch(tell);
    }
  }

  return (
    <>
      <div className="row">
        <form
          className="row knowledge-search"
          onSubmit={(event) => {
            event.preventDefault();
            setQuery(`${new FormData(event.currentTarget).get("query")}`.trim());
          }}
        >
          <input
            type="search"
            name="query"
            className="grow"
            maxLength={2000}
            aria-label={t("Words or a question")}
            placeholder={t("Words or a question")}
            onChange={(event) => event.target.value || setQuery("")}
          />
          <Button type="submit" icon={Search}>
            {t("Search")}
          </Button>
        </form>
        <PickFiles icon={Upload} multiple take={upload}>
          {t("Upload documents")}
        </PickFiles>
        <Checkbox
          label={t("Share uploads with all its workspaces")}
          checked={shared}
          onChange={() => setShared(!shared)}
        />
      </div>
      {query && <Passages {...base} query={query} />}
      <Loaded query={list} empty={<Empty icon={BookOpen} title={t("No documents yet")} />}>
        {(documents) => (
          <Table head={[t("Document"), t("Size"), t("Added"), ""]}>
            {documents.map(({ source, shared, size, ingested_at }) => (
              <tr key={source}>
                <td>
                  {source} {shared && <span className="badge">{word("shared")}</span>}
                </td>
                <td className="nowrap">{bytes(size)}</td>
                <td className="muted">
                  <Time value={ingested_at} />
                </td>
                <td>
                  <Actions>
                    <Delete
                      name={source}
                      loss={t("Agents will no longer find it.")}
                      remove={() => call("delete", ROUTE, { ...base, source })}
                    />
                  </Actions>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Loaded>
      <More of={list} />
    </>
  );
}

function Passages(values: Base & { query: string }) {
  const found = useGet("/workspaces/{workspace}/knowledge/search", { ...values, limit: 10 });
  return (
    <Loaded
      query={{ ...found, data: found.data?.items }}
      empty={<p className="muted">{t("No passage fits.")}</p>}
    >
      {(passages) =>
        passages.map(({ source, location, text, shared }, place) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: two may be alike
          <blockquote key={place} className="passage">
            <small>{[source, location, shared && word("shared")].filter(Boolean).join(" · ")}</small>
            <p>{text}</p>
          </blockquote>
        ))
      }
    </Loaded>
  );
}
