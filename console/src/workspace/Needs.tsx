import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { t, word } from "../i18n";
import { Empty } from "../ui/states";
import { type Permission, useMay } from "./context";

/** For a view that is of no use without this permission. */
export function Needs({ permission, children }: { permission: Permission; children: ReactNode }) {
  if (useMay(permission)) return children;
  return (
    <Empty icon={Lock} title={t("Your token does not allow this")}>
      <p>{t("It takes the permission “{name}”.", { name: word(permission) })}</p>
    </Empty>
  );
}
