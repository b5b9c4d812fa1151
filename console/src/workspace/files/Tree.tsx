import { useQueries } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ChevronRight, File, Folder, FolderOpen, Link2, LoaderCircle } from "lucide-react";
import { type KeyboardEvent, useEffect, useId, useMemo, useRef, useState } from "react";
import { call } from "../../api/http";
import { allOf } from "../../api/queries";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { Empty, Failure, Loading } from "../../ui/states";
import { useWorkspace } from "../context";
import { ancestorsOf, isBeneath, parentOf } from "./paths";

type Entry = Schemas["FileEntry"];
type Row = Entry & { depth: number; place: number; among: number };
type Props = {
  root: string;
  chosen: string;
  /** The folder over which files are being dragged. */
  target: string | undefined;
  expanded: Set<string>;
  setExpanded: (change: (old: Set<string>) => Set<string>) => void;
  choose: (path: string) => void;
};

const ROW_PX = 26;
const NAMES = new Intl.Collator(undefined, { numeric: true });

const sorted = (entries: Entry[]) =>
  entries.toSorted(
    (a, b) => +(b.type === "directory") - +(a.type === "directory") || NAMES.compare(a.name, b.name),
  );

/** Only the rows in sight are rendered, so the keyboard's focus stays on the tree and names its row. */
export function Tree({ root, chosen, target, expanded, setExpanded, choose }: Props) {
  const { id } = useWorkspace();
  const prefix = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const [active, setActive] = useState(chosen);
  const folders = useMemo(
    () => [...expanded].filter((each) => ancestorsOf(each, root).every((above) => expanded.has(above))),
    [expanded, root],
  );
  const { lists, errors } = useQueries({
    queries: folders.map((path) => ({
      ...allOf("/sandboxes/{sandbox}/files/list", { sandbox: id, path }, { wakes: id }),
      select: sorted,
    })),
    combine,
  });

  const rows = useMemo(() => {
    const within = (folder: string, depth: number): Row[] =>
      (lists[folders.indexOf(folder)] ?? []).flatMap((entry, place, all) => {
        const path = `${folder}/${entry.name}`; // by way of a link, its own would lead out of the tree
        const row = { ...entry, path, depth, place, among: all.length };
        return expanded.has(path) ? [row, ...within(path, depth + 1)] : [row];
      });
    return within(root, 0);
  }, [lists, folders, expanded, root]);

  const view = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_PX,
    overscan: 10,
  });
  const at = useMemo(() => rows.findIndex((row) => row.path === active), [rows, active]);
  const found = at >= 0 && active;
  useEffect(() => setActive(chosen), [chosen]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: rows that come and go above it must not move the view
  useEffect(() => void (found && view.scrollToIndex(at)), [found]);

  // A folder that has gone, or may not be read, is folded.
  const failed = folders.find((each, place) => each !== root && errors[place]);
  useEffect(() => {
    if (failed) setExpanded((old) => new Set([...old].filter((each) => !isBeneath(each, failed))));
  }, [failed, setExpanded]);

  function toggle(path: string) {
    setExpanded((old) => new Set(old.has(path) ? [...old].filter((each) => each !== path) : [...old, path]));
  }

  async function pick({ path, type }: Row) {
    choose(path);
    const leadsTo =
      type === "symlink"
        ? await call("get", "/sandboxes/{sandbox}/files/stat", { sandbox: id, path }).catch(() => {})
        : { type };
    if (leadsTo?.type === "directory") toggle(path);
  }

  function onKeyDown(event: KeyboardEvent) {
    const row = rows[at];
    const go = (place: number) =>
      setActive(rows[Math.min(Math.max(place, 0), rows.length - 1)]?.path ?? root);
    const isOpen = row && expanded.has(row.path);
    const moves: Record<string, () => unknown> = {
      ArrowDown: () => go(at + 1),
      ArrowUp: () => go(at - 1),
      PageDown: () => go(at + 20),
      PageUp: () => go(at - 20),
      Home: () => go(0),
      End: () => go(rows.length),
      ArrowRight: () => (row?.type === "directory" && !isOpen ? toggle(row.path) : go(at + 1)),
      ArrowLeft: () => row && (isOpen ? toggle(row.path) : row.depth && setActive(parentOf(row.path))),
      Enter: () => row && pick(row),
      Escape: () => choose(root),
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    moves[event.key]?.();
  }

  const top = folders.indexOf(root);
  if (!lists[top]) return errors[top] ? <Failure error={errors[top]} /> : <Loading />;
  if (!rows.length) return <Empty icon={FolderOpen} title={t("This folder is empty")} />;
  return (
    <div
      ref={scroller}
      className="scroll tree"
      role="tree"
      aria-label={t("Files")}
      aria-activedescendant={found ? prefix + at : undefined}
      tabIndex={0}
      data-folder={root}
      onKeyDown={onKeyDown}
      onClick={(event) => event.target === scroller.current && choose(root)}
    >
      <div style={{ height: view.getTotalSize() }}>
        {view.getVirtualItems().map(({ index, start }) => {
          const row = rows[index] as Row;
          const isOpen = expanded.has(row.path);
          const isFolder = isOpen || row.type === "directory";
          const Icon = row.type === "symlink" ? Link2 : isFolder ? Folder : File;
          const Mark = isOpen && !lists[folders.indexOf(row.path)] ? LoaderCircle : ChevronRight;
          return (
            // biome-ignore lint/a11y: the tree has the focus and takes the keys
            <div
              key={row.path}
              id={prefix + index}
              role="treeitem"
              aria-level={row.depth + 1}
              aria-posinset={row.place + 1}
              aria-setsize={row.among}
              aria-expanded={isFolder ? isOpen : undefined}
              aria-selected={row.path === chosen}
              className={`${index === at ? "active" : ""} ${row.path === target ? "target" : ""}`}
              data-folder={isFolder ? row.path : parentOf(row.path)}
              title={row.target ? `${row.name} → ${row.target}` : row.name}
              style={{ top: start, height: ROW_PX, paddingLeft: 4 + 14 * row.depth }}
              onClick={() => pick(row)}
            >
              <Mark />
              <Icon />
              <span className="clip">{row.name}</span>
            </div>
          );
        })}
      </div>
    </div>
  );
}

function combine(results: { data: Entry[] | undefined; error: unknown }[]) {
  return { lists: results.map((each) => each.data), errors: results.map((each) => each.error) };
}
