import { memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { t } from "../../i18n";
import { Boundary } from "../../ui/Boundary";
import { Snippet } from "../../ui/layout";

/** A model's link leads only to other sites, and its title shows where. */
function outward(href: unknown, words: ReactNode) {
  const url = typeof href === "string" && URL.canParse(href) ? new URL(href) : undefined;
  if (!url || url.origin === location.origin || !/^(https?|mailto):$/.test(url.protocol)) return words;
  return (
    <a href={url.href} title={url.href} target="_blank" rel="noreferrer">
      {words}
    </a>
  );
}

const COMPONENTS: Components = {
  a: ({ href, children }) => outward(href, children),
  // Fetching an image would tell its host whatever the model has put in the URL.
  img: ({ src, alt }) => outward(src, `[${alt || t("image")}]`),
  pre({ node }) {
    const [code] = node?.children ?? [];
    const [text] = code?.type === "element" ? code.children : [];
    return <Snippet>{text?.type === "text" ? text.value.replace(/\n$/, "") : ""}</Snippet>;
  },
  table: ({ children }) => (
    <div className="table">
      <table>{children}</table>
    </div>
  ),
};
const PLUGINS = [remarkGfm];
const LONGEST = 100_000;
const MOST_MARKS = 2000;
const TOO_DEEP = /(([>*+-]|\b\d{1,9}[.)](?=[ \t]))[ \t]*){60}|[[*_]{200}/;

/** Whether parsing would stall the page. A paragraph takes time by the square of its marks. */
function isTooMuch(text: string): boolean {
  if (text.length > LONGEST || TOO_DEEP.test(text.replace(/-{3,}/g, ""))) return true;
  const marks = text.split("\n\n").map((each) => each.match(/[[*~]|\b_|_\b/g)?.length ?? 0);
  return marks.reduce((sum, count) => sum + count ** 2, 0) > MOST_MARKS ** 2;
}

/** HTML in it shows as text, and so does all of it if it overflows the parser's stack. */
export const Markdown = memo(function Markdown({ text }: { text: string }) {
  const plain = <div className="markdown plain">{text}</div>;
  if (isTooMuch(text)) return plain;
  return (
    <Boundary of={text} instead={() => plain}>
      <div className="markdown">
        <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </div>
    </Boundary>
  );
});
