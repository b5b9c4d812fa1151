import { autocompletion } from "@codemirror/autocomplete";
import { HighlightStyle, LanguageDescription, syntaxHighlighting } from "@codemirror/language";
import { languages } from "@codemirror/language-data";
import { Annotation, EditorState, StateEffect, Transaction } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { basicSetup } from "codemirror";
import { useEffect, useEffectEvent, useRef } from "react";
import { t } from "../../i18n";
import { nonce } from "../../ui/nonce";

type Props = {
  name: string;
  text: string;
  readOnly: boolean;
  onChange: (text: string) => void;
  onSave: () => void;
};

const FROM_OUTSIDE = Annotation.define<true>();
const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName], color: "var(--violet)" },
  { tag: [tags.string, tags.regexp, tags.inserted], color: "var(--good)" },
  {
    tag: [tags.number, tags.bool, tags.null, tags.atom, tags.typeName, tags.className],
    color: "var(--accent)",
  },
  {
    tag: [tags.function(tags.variableName), tags.propertyName, tags.attributeName, tags.link],
    color: "var(--blue)",
  },
  { tag: [tags.comment, tags.meta], color: "var(--muted)" },
  { tag: [tags.invalid, tags.deleted], color: "var(--bad)" },
  { tag: [tags.heading, tags.strong], fontWeight: "bold" },
]);

export function Editor({ name, text, readOnly, onChange, onSave }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const latest = useEffectEvent(() => ({ text, onChange, onSave }));

  useEffect(() => {
    const save = () => {
      latest().onSave();
      return true;
    };
    const editor = new EditorView({
      parent: parent.current as HTMLElement,
      doc: latest().text,
      extensions: [
        basicSetup,
        autocompletion({ activateOnTyping: false }), // or Enter would turn a word into another
        syntaxHighlighting(COLOURS),
        keymap.of([{ key: "Mod-s", run: save }]),
        EditorState.readOnly.of(readOnly),
        EditorState.lineSeparator.of("\n"), // or a stray CR would be saved as a line's end
        EditorView.clipboardInputFilter.of((pasted) => pasted.replaceAll("\r\n", "\n")),
        EditorView.cspNonce.of(nonce),
        EditorView.contentAttributes.of({ "aria-label": t("Editor") }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          if (docChanged && !transactions.some((each) => each.annotation(FROM_OUTSIDE))) {
            latest().onChange(state.doc.toString());
          }
        }),
      ],
    });
    view.current = editor;
    LanguageDescription.matchFilename(languages, name)
      ?.load()
      .then((language) => editor.dispatch({ effects: StateEffect.appendConfig.of(language) }))
      .catch(() => {}); // it does without colours
    return () => editor.destroy();
  }, [name, readOnly]);

  // Only the part that differs is replaced, so that the caret and the view stay where they are.
  useEffect(() => {
    const shown = view.current?.state.doc.toString() ?? text;
    if (shown === text) return;
    let [from, to, end] = [0, shown.length, text.length];
    while (from < to && shown[from] === text[from]) from++;
    while (to > from && end > from && shown[to - 1] === text[end - 1]) [to, end] = [to - 1, end - 1];
    const annotations = [FROM_OUTSIDE.of(true), Transaction.addToHistory.of(false)];
    view.current?.dispatch({ changes: { from, to, insert: text.slice(from, end) }, annotations });
  }, [text]);

  return <div className="editor" ref={parent} />;
}
