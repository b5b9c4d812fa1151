import "./files.css";
import { FilePlus, FolderOpen, FolderPlus, Upload } from "lucide-react";
import { type DragEvent, useEffect, useEffectEvent, useState } from "react";
import { Link, useSearchParams } from "wouter";
import { call, request } from "../../api/http";
import { NEVER_WAKE, runs, useGet } from "../../api/queries";
import { follow, STREAM } from "../../api/streams";
import type { Answer } from "../../api/types";
import { t } from "../../i18n";
import { attempt, Button, PickFiles } from "../../ui/actions";
import { FormDialog } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { Empty, ProgressBar } from "../../ui/states";
import { Awake } from "../Awake";
import { useMay, useWorkspace } from "../context";
import { useDraftedPaths } from "./drafts";
import { EntryActions } from "./EntryActions";
import { FilePane } from "./FilePane";
import { ancestorsOf, nameOf, parentOf } from "./paths";
import { Tree } from "./Tree";
import { dropped, type Outgoing, type Sent, upload } from "./uploading";

const LISTS = /\/files\/list$/;
const STATS = /\/files\/stat$/;

export default function Files() {
  const { status } = useWorkspace();
  return <Awake>{status && <Browser root={status.paths.workspace} />}</Awake>;
}

function Browser({ root }: { root: string }) {
  const { id, feed } = useWorkspace();
  const [search, setSearch] = useSearchParams();
  const path = search.get("path")?.replace(/^\/workspace(?=\/|$)/, () => root) ?? root;
  const choose = (chosen: string) => setSearch(chosen === root ? {} : { path: chosen });
  const entry = useGet("/sandboxes/{sandbox}/files/stat", { sandbox: id, path }, { wakes: id });
  const [expanded, setExpanded] = useState(new Set([root]));
  const isFolder = expanded.has(path) || (entry.data?.type === "directory" && !entry.error);
  const folder = isFolder ? path : parentOf(path);
  const mayWrite = useMay("write");
  const [making, setMaking] = useState<"file" | "folder">();
  const [sent, setSent] = useState<Sent>();
  const [target, setTarget] = useState<string>();

  useEffect(() => setExpanded((old) => new Set([...old, ...ancestorsOf(path, root)])), [path, root]);
  useWatch(id, (change) => {
    if (change.type === "watching" || change.path === path) feed.outdate(STATS);
    if (change.type === "watching" || (change.action !== "modified" && expanded.has(parentOf(change.path)))) {
      feed.outdate(LISTS);
    }
  });

  async function send(files: Outgoing[], into: string) {
    setExpanded((old) => new Set([...old, into]));
    await upload(id, into, files, setSent).finally(() => setSent(undefined));
  }

  async function make({ name }: Record<string, string>) {
    const values = { sandbox: id, path: `${folder}/${name}` };
    const made = await (making === "folder"
      ? call("post", "/sandboxes/{sandbox}/files/mkdir", { sandbox: id, body: { path: values.path } })
      : call(
          "put",
          "/sandboxes/{sandbox}/files",
          { ...values, body: new Blob() },
          { headers: { "If-None-Match": "*" } },
        ));
    choose(made.path);
  }

  /** A row stands for its folder, the rest of the tree for the root, and the pane for what is chosen. */
  function aim(event: DragEvent): string | undefined {
    if (!event.dataTransfer.types.includes("Files")) return undefined;
    event.preventDefault();
    event.stopPropagation(); // or the editor would take a text file's content in
    if (!mayWrite) return undefined;
    return (event.target as Element).closest<HTMLElement>("[data-folder]")?.dataset.folder ?? folder;
  }

  function onDrop(event: DragEvent) {
    const into = aim(event);
    setTarget(undefined);
    if (into) void attempt(async () => send(await dropped(event.dataTransfer), into));
  }

  return (
    <div
      className={`split files ${isFolder ? "" : "chosen"} ${target ? "dropping" : ""}`}
      onDragOverCapture={(event) => setTarget(aim(event))}
      onDragLeaveCapture={() => setTarget(undefined)}
      onDropCapture={onDrop}
    >
      <aside>
        <div className="toolbar">
          {mayWrite && (
            <>
              <Button icon={FilePlus} label={t("New file")} onClick={() => setMaking("file")} />
              <Button icon={FolderPlus} label={t("New folder")} onClick={() => setMaking("folder")} />
              <PickFiles
                icon={Upload}
                label={t("Upload")}
                multiple
                take={(files) =>
                  send(
                    files.map((file) => ({ path: file.name, file })),
                    folder,
                  )
                }
              />
            </>
          )}
          <span className="grow" />
          {isFolder && <EntryActions path={path} isFolder isRoot={path === root} choose={choose} />}
        </div>
        <Tree
          root={root}
          chosen={path}
          target={target}
          expanded={expanded}
          setExpanded={setExpanded}
          choose={choose}
        />
        <Unsaved except={path} />
        {sent && (
          <ProgressBar
            label={t("Uploading {name}", { name: sent.name })}
            done={sent.done}
            total={sent.total}
          />
        )}
      </aside>
      <section>
        {isFolder ? (
          <Empty icon={FolderOpen} title={t("Choose a file")}>
            {mayWrite && <p>{t("Drop files or folders here to upload them to {folder}.", { folder })}</p>}
          </Empty>
        ) : (
          <FilePane key={path} path={path} root={root} entry={entry} choose={choose} />
        )}
      </section>
      {making && (
        <FormDialog
          title={making === "file" ? t("New file") : t("New folder")}
          verb={t("Create")}
          submit={make}
          onClose={() => setMaking(undefined)}
        >
          <Field label={t("Name")} hint={t("In {folder}", { folder })}>
            <input name="name" required autoComplete="off" />
          </Field>
        </FormDialog>
      )}
    </div>
  );
}

/** The way back to edits that are out of sight, also of a file that the tree no longer has. */
function Unsaved({ except }: { except: string }) {
  const paths = useDraftedPaths(useWorkspace().id).filter((each) => each !== except);
  if (!paths.length) return null;
  return (
    <nav className="choices unsaved" aria-label={t("Unsaved edits")}>
      <small>{t("Unsaved edits")}</small>
      {paths.map((path) => (
        <Link key={path} href={`/?${new URLSearchParams({ path })}`} className="clip" title={path}>
          {nameOf(path)}
        </Link>
      ))}
    </nav>
  );
}

type Watched = Answer<"get", "/sandboxes/{sandbox}/files/watch">;

/** A tree that is too large to watch is read again at each new try instead. */
function useWatch(sandbox: string, listener: (event: Watched) => void) {
  const hear = useEffectEvent(listener);
  useEffect(() => {
    const watching = new AbortController();
    async function open(signal: AbortSignal) {
      if (!(await runs(sandbox))) return undefined;
      return request(
        "get",
        "/sandboxes/{sandbox}/files/watch",
        { sandbox },
        { headers: { ...STREAM, ...NEVER_WAKE }, signal },
      ).catch((error) => {
        if (!signal.aborted) hear({ type: "watching", path: "", polling: true });
        throw error;
      });
    }
    void follow<Watched>(open, (event) => hear(event), watching.signal);
    return () => watching.abort();
  }, [sandbox]);
}
