// What outlasts a reload: the drawings, the photographs that were opened, and the open one.
// It belongs to the browser's tab, and goes with it.

import { about } from "./server.js";

const known = new Map();
const slot = (name) => `${about.store} ${name}`;

export function recall(name, otherwise = null) {
  if (known.has(name)) return known.get(name);
  try {
    return JSON.parse(sessionStorage.getItem(slot(name))) ?? otherwise;
  } catch {
    return otherwise; // the browser allows no storage
  }
}

export function remember(name, value) {
  known.set(name, value);
  try {
    sessionStorage.setItem(slot(name), JSON.stringify(value));
  } catch {
    // The storage is full, or forbidden. `known` lasts until a reload.
  }
}
