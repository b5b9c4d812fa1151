import { ArrowUp, CornerDownRight, ListEnd, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, useState } from "react";
import type { Schemas } from "../../api/types";
import { t } from "../../i18n";
import { dataUrl } from "../../lib/blobs";
import { Store, useStore } from "../../lib/store";
import { attempt, Button, PickFiles } from "../../ui/actions";
import { Note } from "../../ui/states";
import { useMay } from "../context";

/** What has been typed and not sent outlasts a visit to another tab. */
const unsent = new Store<Record<string, string>>({});

addEventListener(
  "beforeunload",
  (event) => Object.values(unsent.value).join("").trim() && event.preventDefault(),
);

export function putInComposer(place: string, text: string) {
  unsent.set({ ...unsent.value, [place]: text });
}

export const isUnsent = (place: string) => Boolean(unsent.value[place]);

type Props = {
  place: string;
  send: (message: Schemas["NewMessage"]) => Promise<unknown>;
  /** Given while a run is under way. */
  stop?: () => Promise<unknown>;
};

export function Composer({ place, send, stop }: Props) {
  const text = useStore(unsent)[place] ?? "";
  const [files, setFiles] = useState<File[]>([]);
  const [sending, setSending] = useState(false);
  const mayExecute = useMay("execute");
  const ready = Boolean(text.trim()) && !sending;
  const attach = (more: File[]) =>
    setFiles([...files.filter((each) => more.every(({ name }) => name !== each.name)), ...more]);

  async function submit(when_busy: "queue" | "steer") {
    if (!ready) return;
    setSending(true);
    await attempt(async () => {
      const encode = async (file: File) => ({
        name: file.name,
        base64: (await dataUrl(file)).replace(/^.*,|^data:$/, ""),
      });
      await send({ content: text, attachments: await Promise.all(files.map(encode)), when_busy });
      const typed = unsent.value[place] ?? "";
      putInComposer(place, typed.startsWith(text) ? typed.slice(text.length) : typed);
      setFiles((now) => now.filter((each) => !files.includes(each)));
    });
    setSending(false);
  }

  function onKeyDown(event: KeyboardEvent) {
    // With an input method, Enter chooses among its candidates. Safari tells that only by the code.
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing || event.keyCode === 229)
      return;
    event.preventDefault();
    void submit(event.ctrlKey || event.metaKey ? "steer" : "queue");
  }

  if (!mayExecute) {
    return (
      <div className="reading">
        <Note>{t("Messaging the agent takes a token with the permission “execute”.")}</Note>
      </div>
    );
  }
  return (
    <div className="reading">
      <div className="composer">
        <textarea
          aria-label={t("Message")}
          placeholder={t("Message the agent")}
          rows={2}
          value={text}
          onChange={(event) => putInComposer(place, event.target.value)}
          onKeyDown={onKeyDown}
          onPaste={(event) => attach([...event.clipboardData.files])}
        />
        <div className="row">
          <PickFiles icon={Paperclip} label={t("Attach files")} multiple take={attach} />
          <div className="row grow">
            {files.map((file) => (
              <span key={file.name} className="badge">
                <span className="clip">{file.name}</span>
                <Button
                  icon={X}
                  label={t("Remove {name}", { name: file.name })}
                  onClick={() => setFiles(files.filter((each) => each !== file))}
                />
              </span>
            ))}
          </div>
          {stop && (
            <>
              <Button icon={Square} act={stop}>
                {t("Stop")}
              </Button>
              <Button
                icon={CornerDownRight}
                disabled={!ready}
                title={t("Gives it to the running agent at its next step")}
                onClick={() => submit("steer")}
              >
                {t("Steer")}
              </Button>
            </>
          )}
          <Button
            kind="primary"
            icon={stop ? ListEnd : ArrowUp}
            disabled={!ready}
            busy={sending}
            title={stop && t("Sends it once this run has ended")}
            onClick={() => submit("queue")}
          >
            {stop ? t("Queue") : t("Send")}
          </Button>
        </div>
      </div>
    </div>
  );
}
