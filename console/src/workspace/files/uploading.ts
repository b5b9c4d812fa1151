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

/** Nothing is replaced unasked, and one that is refused does not keep the others out. */
export async function upload(sandbox: string, folder: string, all: Outgoing[], report: (sent: Sent) => void) {
  let replace: boolean | undefined;
  let count = 0;

  async function send({ path: name, file: body }: Outgoing): Promise<unknown> {
    const path = `${folder}/${name}`;
    if (!body) return call("post", "/sandboxes/{sandbox}/files/mkdir", { sandbox, body: { path } });
    try {
      const headers: Record<string, string> = replace ? {} : { "If-None-Match": "*" };
      await call("put", "/sandboxes/{sandbox}/files", { sandbox, path, body }, { headers });
      count++;
    } catch (error) {
      if (replace || !hasCode(error, "precondition_failed")) throw error;
      const detail = t(
        "It exists already. This answer holds for the whole upload; with Cancel, such files are skipped.",
      );
      replace ??= await confirm(t("Replace {name}?", { name }), t("Replace"), detail);
      if (replace) return send({ path: name, file: body });
    }
  }

  const faults: string[] = [];
  const stay = (event: Event) => event.preventDefault();
  addEventListener("beforeunload", stay);
  for (const [done, each] of all.entries()) {
    report({ name: each.path, done, total: all.length > 1 ? all.length : 0 });
    await send(each).catch((error) => faults.push(`${each.path} (${error.message})`));
  }
  removeEventListener("beforeunload", stay);
  tell(t("Uploaded {count} file|Uploaded {count} files", { count }));
  if (faults.length) {
    const values = { count: faults.length, faults: faults.slice(0, 3).join(", ") };
    throw new Error(t("{count} was not uploaded: {faults}|{count} were not uploaded: {faults}", values));
  }
}
