import { Download, PencilLine, Trash2 } from "lucide-react";
import { useState } from "react";
import { call, download } from "../../api/http";
import { t } from "../../i18n";
import { Button } from "../../ui/actions";
import { confirm, FormDialog } from "../../ui/dialogs";
import { Field } from "../../ui/forms";
import { useMay, useWorkspace } from "../context";
import { moveDrafts } from "./drafts";
import { nameOf, parentOf } from "./paths";

type Props = { path: string; isFolder?: boolean; isRoot?: boolean; choose: (path: string) => void };

export function EntryActions({ path, isFolder, isRoot, choose }: Props) {
  const { id: sandbox } = useWorkspace();
  const [renaming, setRenaming] = useState(false);
  const mayChange = useMay("write") && !isRoot;
  const name = nameOf(path);

  function save() {
    return isFolder
      ? download(`${name}.tar`, "/sandboxes/{sandbox}/files/archive", { sandbox, path })
      : download(name, "/sandboxes/{sandbox}/files", { sandbox, path });
  }

  async function rename({ destination = "" }: Record<string, string>) {
    const moved = await call("post", "/sandboxes/{sandbox}/files/move", {
      sandbox,
      body: { source: path, destination },
    });
    moveDrafts(sandbox, path, moved.path);
    choose(moved.path);
  }

  async function remove() {
    const loss = isFolder ? t("The folder is deleted with all that is in it.") : t("The file is deleted.");
    const detail = `${loss} ${t("What a checkpoint has saved can be restored from History.")}`;
    if (!(await confirm(t("Delete {name}?", { name }), t("Delete"), detail))) return;
    await call("delete", "/sandboxes/{sandbox}/files", { sandbox, path, recursive: isFolder });
    moveDrafts(sandbox, path, undefined);
    choose(parentOf(path));
  }

  return (
    <>
      <Button icon={Download} label={t("Download")} act={save} />
      {mayChange && <Button icon={PencilLine} label={t("Rename")} onClick={() => setRenaming(true)} />}
      {mayChange && <Button icon={Trash2} label={t("Delete")} act={remove} />}
      {renaming && (
        <FormDialog title={t("Rename")} verb={t("Rename")} submit={rename} onClose={() => setRenaming(false)}>
          <Field label={t("Path")}>
            <input name="destination" defaultValue={path} required autoComplete="off" />
          </Field>
        </FormDialog>
      )}
    </>
  );
}
