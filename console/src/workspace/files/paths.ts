export const parentOf = (path: string) => path.slice(0, path.lastIndexOf("/")) || "/";
export const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);
export const isBeneath = (path: string, folder: string) => `${path}/`.startsWith(`${folder}/`);

/** The folders that lead from `root` to `path`. */
export function ancestorsOf(path: string, root: string): string[] {
  return path !== root && isBeneath(path, root) ? [...ancestorsOf(parentOf(path), root), parentOf(path)] : [];
}
