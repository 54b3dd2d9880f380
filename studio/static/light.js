// Lighting up where a word looks: a box among a detector's regions, or a heat map over a grid.

import { coloured } from "./colours.js";
import { $, html, placed } from "./dom.js";
import { heatMap } from "./heat.js";

const RUNNERS_UP = 3;

/** `word` is { text, sentence, weights }, with a weight for each box; or null, for no light. */
export function light(word, boxes, grid) {
  if (!word?.weights?.some(Boolean)) return $("light").replaceChildren();
  if (grid) return $("light").replaceChildren(heatMap(word.weights));
  const [best, ...others] = ranked(word.weights, boxes);
  const close = others
    .filter((n) => word.weights[n] >= word.weights[best] / 3)
    .slice(0, RUNNERS_UP);
  const text = `${bare(word)} · ${Math.round(100 * word.weights[best])}%`;
  const box = html("div", { class: "box best" }, html("span", {}, text));
  box.classList.toggle("far-right", boxes[best][0] > 0.6); // so that its label stays in the picture
  box.classList.toggle("at-top", boxes[best][1] < 0.14);
  $("light").replaceChildren(
    coloured(placed(box, boxes[best]), word.sentence),
    ...close.map((n) => placed(html("div", { class: "box next" }), boxes[n])),
  );
}

/** The boxes' numbers, heaviest first. Of boxes that tie, the smallest says most. */
export function ranked(weights, boxes) {
  const area = (n) => (boxes[n][2] - boxes[n][0]) * (boxes[n][3] - boxes[n][1]);
  return [...weights.keys()].sort((a, b) => weights[b] - weights[a] || area(a) - area(b));
}

export const bare = ({ text }) => text.trim().replace(/(.)[.,]$/, "$1");
