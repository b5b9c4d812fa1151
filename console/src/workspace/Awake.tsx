import { Moon, Play } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useState } from "react";
import { queries } from "../api/queries";
import { t } from "../i18n";
import { Button } from "../ui/actions";
import { Empty, Failure, Loading } from "../ui/states";
import { useStart, useWorkspace } from "./context";

/** For a view that needs the sandbox. Opening it starts that; but a stop, by anyone, is not undone unasked. */
export function Awake({ children }: { children: ReactNode }) {
  const { id, status } = useWorkspace();
  const wake = useStart(id);
  const [starting, setStarting] = useState(true);
  const [error, setError] = useState<unknown>();

  const start = useCallback(async () => {
    setStarting(true);
    setError(undefined);
    try {
      const started = await wake();
      const queryKey = ["/sandboxes/{sandbox}", { sandbox: id }];
      await queries.cancelQueries({ queryKey });
      queries.setQueryData(queryKey, started);
    } catch (failure) {
      setError(failure);
    }
    setStarting(false);
  }, [id, wake]);
  useEffect(() => void start(), [start]);

  if (status?.started_at) return children;
  if (starting || status?.state === "starting") return <Loading>{t("Starting the sandbox…")}</Loading>;
  return (
    <Empty icon={Moon} title={t("The sandbox is not running")}>
      <Failure error={error ?? status?.error} />
      <Button kind="primary" icon={Play} onClick={start}>
        {t("Start")}
      </Button>
    </Empty>
  );
}
