import { Paperclip } from "lucide-react";
import { memo } from "react";
import { t } from "../../i18n";
import type { Message } from "./history";
import { Images } from "./Images";
import { Markdown } from "./Markdown";

export const Said = memo(function Said({ message }: { message: Message }) {
  const { role, content, attachments } = message;
  if (!content && !attachments.length) return null;
  if (role === "assistant") return <Markdown text={content} />;
  if (role === "user") {
    return (
      <div className="bubble">
        {content}
        {attachments.map((each) => (
          <small key={each.path} className="row">
            <Paperclip />
            {each.name}
          </small>
        ))}
        <Images of={message} name={t("Image")} />
      </div>
    );
  }
  return (
    <details className="aside">
      <summary>{role === "summary" ? t("Summary of what came before") : t("Roost told the model")}</summary>
      <Markdown text={content} />
    </details>
  );
});
