// A colour for each sentence: the same ones as in tracecap's figures.

import { about } from "../page/server.js";

/** Sentence -1 is none, and leaves the element's own colour. */
export function coloured(element, sentence) {
  if (sentence >= 0) {
    element.style.setProperty("--colour", about.colours[sentence % about.colours.length]);
  }
  return element;
}
