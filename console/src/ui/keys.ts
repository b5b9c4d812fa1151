import { type KeyboardEvent, type RefObject, useRef } from "react";

/**
 * Properties for an element that takes every key, Tab included. Shift+Esc moves the focus to `exit`.
 *
 * That happens as Shift comes up, or a remote screen would believe it still held.
 */
export function useWayOut(exit: RefObject<HTMLElement | null>) {
  const leaving = useRef(false);
  return {
    onKeyDownCapture(event: KeyboardEvent) {
      leaving.current = event.key === "Escape" && event.shiftKey;
      if (!leaving.current) return;
      event.preventDefault();
      event.stopPropagation();
    },
    onKeyUpCapture(event: KeyboardEvent) {
      if (!leaving.current || event.shiftKey) return;
      leaving.current = false;
      exit.current?.querySelector<HTMLElement>("a, button:enabled")?.focus();
    },
  };
}
