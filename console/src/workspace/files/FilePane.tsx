import { keepPreviousData, type UseQueryResult, useQuery } from "@tanstack/react-query";
import { ArrowLeft, FileQuestion, FileX, Save } from "lucide-react";
import { useRef, useState } from "react";
import { call, hasCode } from "../../api/http";
import { queries } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { bytes } from "../../lib/format";
import { patchBetween } from "../../lib/patches";
import { Actions, attempt, Button, tell } from "../../ui/actions";
import { Patch } from "../../ui/Diff";
import { confirm, Dialog } from "../../ui/dialogs";
import { Empty, Failure, Loading, Note } from "../../ui/states";
import { useMay, useWorkspace } from "../context";
import { type Content, encode, read, type TextFile } from "./content";
import { type Draft, draftOf, setDraft, useDraft } from "./drafts";
import { Editor } from "./Editor";
import { EntryActions } from "./EntryActions";
import { isBeneath, nameOf, parentOf } from "./paths";

type Props = {
  path: string;
  root: string;
  entry: UseQueryResult<Schemas["FileEntry"]>;
  choose: (path: string) => void;
};

export function FilePane({ path, root, entry, choose }: Props) {
  const { id: sandbox } = useWorkspace();
  const draft = useDraft(sandbox, path);
  const mayWrite = useMay("write");
  const saves = useRef<Promise<unknown>>(Promise.resolve());
  const gone = hasCode(entry.error, "path_not_found");
  const { etag, size = 0, type } = entry.data ?? {};
  const content = useQuery({
    queryKey: ["content", sandbox, path, etag],
    queryFn: async (): Promise<Content> => (type === "file" ? read(sandbox, path, size) : { kind: "binary" }),
    enabled: Boolean(etag) && !gone,
    staleTime: "static",
    gcTime: 10_000,
    placeholderData: keepPreviousData,
  });
  const theirs = !gone && content.data?.kind === "text" ? content.data : undefined;
  const file = draft?.base ?? theirs;
  // A touch or a move changes the tag too, and is no conflict.
  const conflict =
    draft && (gone || (content.isSuccess && !content.isPlaceholderData && theirs?.text !== draft.base.text));

  /** One after the other, since each names the tag that the one before has left. */
  function save(overwrite = false) {
    const next = () => write(overwrite);
    saves.current = saves.current.then(next, next);
    return saves.current;
  }

  async function write(overwrite: boolean) {
    const saving = draftOf(sandbox, path);
    if (!saving) return;
    const known = overwrite || theirs?.text === saving.base.text ? (theirs?.etag ?? etag) : saving.base.etag;
    const headers: Record<string, string> =
      gone && overwrite ? { "If-None-Match": "*" } : { "If-Match": `"${known}"` };
    const body = encode(saving.text, theirs?.encoding === "utf-8" ? theirs : saving.base);
    const written = await call("put", "/sandboxes/{sandbox}/files", { sandbox, path, body }, { headers });
    const base = { ...saving.base, text: saving.text, etag: written.etag };
    const statKey = ["/sandboxes/{sandbox}/files/stat", { sandbox, path }];
    await queries.cancelQueries({ queryKey: statKey });
    queries.setQueryData(["content", sandbox, path, written.etag], base);
    queries.setQueryData(statKey, written);
    await new Promise((resolve) => setTimeout(resolve)); // for those to reach the editor before the draft leaves it
    edit(draftOf(sandbox, path)?.text ?? base.text, base);
    if (written.warning) tell(written.warning);
  }

  function edit(text: string, base: TextFile) {
    setDraft(sandbox, path, text === base.text ? undefined : { text, base });
  }

  function body() {
    if (file) {
      const foreign = file.encoding !== "utf-8";
      return (
        <>
          {!mayWrite && <Note>{t("Read-only: your token lacks the permission “write”.")}</Note>}
          {foreign && (
            <Note>
              <p>
                {t("This file is not in UTF-8. It is shown as {encoding}, and cannot be edited here.", {
                  encoding: file.encoding.toUpperCase(),
                })}
              </p>
            </Note>
          )}
          <Editor
            name={nameOf(path)}
            text={draft?.text ?? file.text}
            readOnly={foreign || !mayWrite}
            onChange={(text) => edit(text, draftOf(sandbox, path)?.base ?? file)}
            onSave={() => conflict || attempt(save)}
          />
        </>
      );
    }
    if (gone) return <Empty icon={FileX} title={t("There is no such file")} />;
    if (entry.error || content.error)
      return <Failure error={entry.error ?? content.error} retry={content.refetch} />;
    if (!content.data) return <Loading />;
    if (content.data.kind === "image") {
      return (
        <div className="scroll preview">
          <img src={content.data.source} alt={nameOf(path)} />
        </div>
      );
    }
    const title = content.data.kind === "large" ? t("This is too large to show") : t("This is not text");
    return <Empty icon={FileQuestion} title={title} />;
  }

  return (
    <>
      <div className="toolbar">
        <span className="narrow">
          <Button icon={ArrowLeft} label={t("Back")} onClick={() => choose(parentOf(path))} />
        </span>
        <code className="clip">{isBeneath(path, root) ? path.slice(root.length + 1) : path}</code>
        <small className="grow nowrap">{draft ? t("Not saved") : entry.data && !gone && bytes(size)}</small>
        {entry.data && !gone && <EntryActions path={path} choose={choose} />}
        {mayWrite && file?.encoding === "utf-8" && (
          <Button kind="primary" icon={Save} disabled={!draft || conflict} act={() => save()}>
            {t("Save")}
          </Button>
        )}
      </div>
      {draft && conflict && (
        <Conflict
          draft={draft}
          theirs={gone ? undefined : (theirs?.text ?? "")}
          overwrite={() => save(true)}
          discard={() => setDraft(sandbox, path, undefined)}
        />
      )}
      {body()}
    </>
  );
}

type ConflictProps = {
  draft: Draft;
  theirs: string | undefined;
  overwrite: () => unknown;
  discard: () => void;
};

function Conflict({ draft, theirs, overwrite, discard }: ConflictProps) {
  const [patch, setPatch] = useState<string>();
  const sureToDiscard = () =>
    confirm(t("Discard your changes?"), t("Discard"), t("They have not been saved anywhere."));
  const sureToOverwrite = () =>
    confirm(t("Overwrite their changes?"), t("Overwrite"), t("The file will be as you see it here."));
  return (
    <Note tone="warn">
      <p role="alert">
        {theirs === undefined
          ? t("Someone else has deleted this file since you began to edit it.")
          : t("Someone else has changed this file since you began to edit it.")}
      </p>
      <Actions>
        <Button onClick={() => setPatch(patchBetween(theirs ?? "", draft.text))}>{t("Compare")}</Button>
        <Button onClick={async () => (await sureToDiscard()) && discard()}>{t("Discard mine")}</Button>
        <Button kind="danger" act={async () => (await sureToOverwrite()) && overwrite()}>
          {t("Overwrite")}
        </Button>
      </Actions>
      {patch !== undefined && (
        <Dialog title={t("From their version to yours")} wide onClose={() => setPatch(undefined)}>
          {patch ? <Patch text={patch} /> : <p>{t("The two are the same, or too different to compare.")}</p>}
        </Dialog>
      )}
    </Note>
  );
}
