// How the page names things, and says what it has done.

import { $ } from "../page/dom.js";

const SHOWN = 3500; // milliseconds
const BADGES = { model: "Draft", edited: "Edited", known: "Known", unsaved: "Unsaved" };

export const figure = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;

/** A screen reader reads a status each time that it is set, even to the same text. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setBadge(element, source) {
  element.className = `badge ${source}`;
  element.textContent = BADGES[source];
}

let fading = null;

export function say(text) {
  $("said").textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => ($("said").textContent = ""), SHOWN);
}
