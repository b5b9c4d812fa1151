import { useEffect, useRef, useState } from "react";
import { t } from "../../i18n";
import { Failure, Note } from "../../ui/states";
import { useWorkspace } from "../context";
import { type Ending, ended } from "../ending";
import { openEmulator } from "./emulator";
import { attach } from "./line";

export function Screen({ process }: { process: string }) {
  const { id } = useWorkspace();
  const host = useRef<HTMLDivElement>(null);
  const [lost, setLost] = useState(false);
  const [ending, setEnding] = useState<Ending>();
  const [error, setError] = useState<unknown>();

  useEffect(() => {
    const shown = new AbortController();
    const emulator = openEmulator(host.current as HTMLElement, shown.signal);
    attach(emulator, id, process, setLost, shown.signal).then(setEnding, setError);
    return () => shown.abort();
  }, [id, process]);

  return (
    <>
      <div className="emulator" ref={host} />
      <div role="status">
        {lost && !error && <Note tone="warn">{t("Reconnecting…")}</Note>}
        {ending && <Note>{[ended(ending), ending.cause].filter(Boolean).join(" · ")}</Note>}
        <Failure error={error} />
      </div>
    </>
  );
}
