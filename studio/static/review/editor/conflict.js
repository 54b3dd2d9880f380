// Two captions for one photograph: both are shown, and the person chooses.

import { $, html } from "../../page/dom.js";

const PIECES = /[\p{L}\p{M}\p{N}]+|[^]/gu;

export function showConflict(mine, theirs) {
  $("mine").replaceChildren(...marked(mine, theirs));
  $("theirs").replaceChildren(...marked(theirs, mine));
  $("conflict").hidden = false;
}

export function hideConflict() {
  $("conflict").hidden = true;
}

/** `text`, with the words that `other` lacks picked out. */
function marked(text, other) {
  const shared = new Set([" ", ...(other.match(PIECES) ?? [])]);
  const pieces = text.match(PIECES) ?? [];
  return pieces.map((piece) => (shared.has(piece) ? piece : html("mark", {}, piece)));
}
