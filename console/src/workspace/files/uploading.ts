import { call, hasCode } from "../../api/http";
import { t } from "../../i18n";
import { tell } from "../../ui/actions";
import { confirm } from "../../ui/dialogs";

/** One without a file is a folder. */
export type Outgoing = { path: string; file?: File };
export type Sent = { name: string; done: number; total: number };

/** Call this within the drop's event, after which the browser takes the items back. */
export async function dropped({ items }: DataTransfer): Promise<Outgoing[]> {
  const found = [...items].map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? walk(entry) : file ? [{ path: file.name, file }] : [];
  });
  return (await Promise.all(found)).flat();
}

async function walk(entry: FileSystemEntry): Promise<Outgoing[]> {
  const path = entry.fullPath.slice(1);
  if (entry.isFile)
    return [{ path, file: await new Promise((...ends) => (entry as FileSystemFileEntry).file(...ends)) }];
  const [reader, found] = [(entry as FileSystemDirectoryEntry).createReader(), [{ path }] as Outgoing[]];
  for (;;) {
    const some = await new Promise<FileSystemEntry[]>((...ends) => reader.readEntries(...ends));
    if (!some.length) return found;
    for (const each of some) found.push(...(await walk(each)));
  }
}

/** Nothing is replaced unasked. */
export async function upload(sandbox: string, folder: string, all: Outgoing[], report: (sent: Sent) => void) {
  let replace: boolean | undefined;
  let count = 0;
  for (const [done, { path: name, file }] of all.entries()) {
    const path = `${folder}/${name}`;
    report({ name, done, total: all.length > 1 ? all.length : 0 });
    if (!file) {
      await call("post", "/sandboxes/{sandbox}/files/mkdir", { sandbox, body: { path } });
      continue;
    }
    const put = () =>
      call(
        "put",
        "/sandboxes/{sandbox}/files",
        { sandbox, path, body: file },
        { headers: replace ? {} : { "If-None-Match": "*" } },
      );
    try {
      await put();
    } catch (error) {
      if (!hasCode(error, "precondition_failed")) throw error;
      const detail = t(
        "It exists already. This answer holds for the whole upload; with Cancel, such files are skipped.",
      );
      replace ??= await confirm(t("Replace {name}?", { name }), t("Replace"), detail);
      if (!replace) continue;
      await put();
    }
    count++;
  }
  tell(t("Uploaded {count} file|Uploaded {count} files", { count }));
}
