// What has been typed and is not in the file yet. It outlasts the tab, and the studio.

import { state } from "./catalogue.js";

const PREFIX = `review ${state.id} `;
const held = new Map(); // only where the browser's storage is full, or forbidden

function stored(use, otherwise) {
  try {
    return use(localStorage);
  } catch {
    return otherwise();
  }
}

export function keep(key, edit) {
  held.delete(key);
  stored(
    (storage) => storage.setItem(PREFIX + key, JSON.stringify(edit)),
    () => held.set(key, edit),
  );
}

export function drop(key) {
  held.delete(key);
  stored((storage) => storage.removeItem(PREFIX + key), Boolean);
}

export const kept = (key) =>
  held.get(key) ??
  stored(
    (storage) => JSON.parse(storage.getItem(PREFIX + key)),
    () => null,
  );

export function keys() {
  const ours = stored(Object.keys, Array).filter((name) => name.startsWith(PREFIX));
  return [...new Set([...ours.map((name) => name.slice(PREFIX.length)), ...held.keys()])].sort();
}

addEventListener("beforeunload", (event) => held.size && event.preventDefault());
