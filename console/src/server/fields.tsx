/** Fields that several of the server's forms have. */

import type { ReactNode } from "react";
import { t } from "../i18n";
import { pretty } from "../lib/json";
import { Button } from "../ui/actions";
import { Dialog } from "../ui/dialogs";
import { Field } from "../ui/forms";
import { Snippet } from "../ui/layout";
import { Note } from "../ui/states";

export const ARCHIVES = ".zip,.tar,.gz,.tgz,.zst";

export function ArchiveField({ onChange }: { onChange: (file: File | undefined) => void }) {
  return (
    <Field label={t("Archive")} hint="zip, tar, tar.gz, tar.zst">
      <input type="file" required accept={ARCHIVES} onChange={(event) => onChange(event.target.files?.[0])} />
    </Field>
  );
}

export function GitFields() {
  return (
    <>
      <Field
        label={t("Repository")}
        hint={t("An https:// or http:// URL. A login in it is used once, and not kept.")}
      >
        <input name="url" inputMode="url" required autoComplete="off" />
      </Field>
      <Field label={t("Branch, tag or commit")}>
        <input name="ref" placeholder={t("Optional")} autoComplete="off" />
      </Field>
      <Field label={t("Folder in it")}>
        <input name="path" placeholder={t("Optional")} autoComplete="off" />
      </Field>
    </>
  );
}

export function gitSource({ url = "", ref = "", path = "" }: Record<string, string>) {
  return { url: url.trim(), ref: ref.trim() || null, path: path.trim() };
}

export function SettingsField({ hint, value }: { hint: string; value?: object }) {
  return (
    <Field label={t("Settings")} hint={hint}>
      <textarea
        name="settings"
        className="mono"
        rows={value ? 12 : 3}
        spellCheck={false}
        placeholder={'{"limits": {"memory_mb": 512}}'}
        defaultValue={value && pretty(value)}
      />
    </Field>
  );
}

export function Advanced({ children }: { children: ReactNode }) {
  return (
    <details className="advanced">
      <summary>{t("More options")}</summary>
      <div className="stack">{children}</div>
    </details>
  );
}

type OnceProps = { title: string; about: string; text: string; onClose: () => void };

/** For a key of which the server keeps only the hash. */
export function ShownOnce({ title, about, text, onClose }: OnceProps) {
  return (
    <Dialog title={title} onClose={onClose}>
      <p className="muted">{about}</p>
      <div className="once">
        <Snippet>{text}</Snippet>
      </div>
      <Note tone="warn">
        <p>{t("Copy it now. It is shown only this once.")}</p>
      </Note>
      <footer>
        <Button kind="primary" onClick={onClose}>
          {t("Done")}
        </Button>
      </footer>
    </Dialog>
  );
}
