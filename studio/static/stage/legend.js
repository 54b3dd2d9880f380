// What each mark on the picture means. A view lists the marks that it can make.

import { html } from "../page/dom.js";
import { coloured } from "./colours.js";

/** `rows` are [mark, name, meaning], or false. A mark is the class of its key in caption.css. */
export function showLegend(list, rows) {
  const entry = ([mark, name, meaning]) => {
    const key = coloured(html("i", { class: `key ${mark}` }), 0);
    return html("div", {}, html("dt", {}, key, name), " ", html("dd", {}, meaning));
  };
  list.replaceChildren(...rows.filter(Boolean).map(entry));
}

export const NUMBER = ["numbered", "Number", "Where that sentence begins."];
export const REGIONS = ["regions", "Faint boxes", "The regions, in place of the photograph."];
