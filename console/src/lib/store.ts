import { useSyncExternalStore } from "react";

/** A value that lives outside React, and that components can follow. */
export class Store<T> {
  #listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T) {
    this.value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  subscribe = (listener: () => void) => {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  };
}

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.subscribe, () => store.value);
}

/** One that the browser remembers, and that its tabs share. */
export function remembered<T extends string>(name: string, otherwise: T): Store<T> {
  const key = `roost.${name}`;
  const read = () => (localStorage.getItem(key) as T | null) ?? otherwise;
  const store = new Store(read());
  store.subscribe(() => store.value === read() || localStorage.setItem(key, store.value));
  addEventListener("storage", () => store.value === read() || store.set(read()));
  return store;
}
