// A trace over the picture, in the colours of its sentences.

import { $, html, svg, withShares } from "../page/dom.js";
import { coloured } from "./colours.js";

/** The sentence of a point that has none. One that is still to be described has `undefined`. */
export const TRAVEL = -1;

/** `lines` are lists of { x, y, sentence }. `extras` go over the picture too. */
export function drawInk(lines, ...extras) {
  const pieces = lines.map(bySentence);
  const travels = (piece) => piece.at(-1).sentence === TRAVEL;
  const casing = (line) => line.filter((piece) => !travels(piece)).map(pathOf);
  const inked = (piece) =>
    coloured(
      svg("path", { class: travels(piece) ? "travel" : "", d: pathOf(piece) }),
      piece.at(-1).sentence,
    );
  $("ink").replaceChildren(
    ...pieces.map((line) => svg("path", { class: "casing", d: casing(line).join("") })),
    ...pieces.flat().map(inked),
  );
  const starts = new Map();
  for (const point of lines.flat()) {
    if (point.sentence >= 0 && !starts.has(point.sentence)) starts.set(point.sentence, point);
  }
  $("marks").replaceChildren(...[...starts.values()].map(numberAt), ...extras);
}

/** Each piece starts at the last point of the one before, so that the line is unbroken. */
function bySentence(line) {
  const pieces = [];
  line.forEach((point, n) => {
    if (n === 0) pieces.push([]);
    else if (point.sentence !== line[n - 1].sentence) pieces.push([line[n - 1]]);
    pieces.at(-1).push(point);
  });
  return pieces;
}

function pathOf(points) {
  const pairs = points.map(({ x, y }) => `${(1000 * x).toFixed(1)} ${(1000 * y).toFixed(1)}`);
  return `M${pairs[0]}L${pairs.join(" ")}`; // a single point makes a dot
}

function numberAt({ x, y, sentence }) {
  const number = html("span", { class: "number" }, sentence + 1);
  return coloured(withShares(number, { x, y }), sentence);
}
