// Lighting up where a word looks: a box among a detector's regions, or a heat map over a grid.

import { $, html, placed, withShares } from "../page/dom.js";
import { coloured } from "./colours.js";
import { heatMap } from "./heat.js";

const RUNNERS_UP = 3;

/** `word` is { text, sentence, weights }, with a weight for each box; or null, for no light.
 *  The label is by default the word, and its heaviest box's share. */
export function light(word, boxes, grid, label) {
  if (!word?.weights?.some(Boolean)) return $("light").replaceChildren();
  if (grid) return $("light").replaceChildren(heatMap(word.weights));
  const [best, ...others] = ranked(word.weights, boxes);
  const close = others
    .filter((n) => word.weights[n] >= word.weights[best] / 3)
    .slice(0, RUNNERS_UP);
  const text = label ?? `${bare(word)} · ${Math.round(100 * word.weights[best])}%`;
  const [x1, y1, x2] = boxes[best];
  const middle = Math.min(Math.max((x1 + x2) / 2, 0), 1);
  const box = withShares(html("div", { class: "box best" }, html("span", {}, text)), {
    x1,
    y1,
    middle,
  });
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
