import { Lock } from "lucide-react";
import type { ReactNode } from "react";
import { useGet } from "../api/queries";
import { t } from "../i18n";
import { Empty, Loaded } from "../ui/states";
import { useMay } from "./context";

/** For a view that is of no use without the permission to execute. */
export function Executing({ children }: { children: ReactNode }) {
  const system = useGet("/system", {});
  if (useMay("execute")) return children;
  return (
    <Loaded query={system}>
      {() => (
        <Empty icon={Lock} title={t("Your token does not allow this")}>
          <p>{t("It takes the permission “execute”.")}</p>
        </Empty>
      )}
    </Loaded>
  );
}
