// A small picture for each content word, of where it looked.

import { coloured } from "./colours.js";
import { html } from "./dom.js";
import { heatMap } from "./heat.js";
import { bare, ranked } from "./light.js";

const SIDE = 192;

export function closeUp(word, image, boxes, grid) {
  const canvas = html("canvas", { width: SIDE, height: SIDE });
  const context = canvas.getContext("2d");
  if (grid) {
    for (const layer of [image, heatMap(word.weights)]) context.drawImage(layer, 0, 0, SIDE, SIDE);
  } else {
    context.drawImage(image, ...squareAround(boxes[ranked(word.weights, boxes)[0]], image), 0, 0, SIDE, SIDE);
  }
  return coloured(html("figure", {}, canvas, html("figcaption", {}, bare(word))), word.sentence);
}

/** Left, top, width and height in pixels, within the image. */
function squareAround([x1, y1, x2, y2], { naturalWidth: width, naturalHeight: height }) {
  const wanted = Math.max((x2 - x1) * width, (y2 - y1) * height, 32);
  const side = Math.min(wanted, width, height);
  const start = (middle, room) => Math.min(Math.max(middle * room - side / 2, 0), room - side);
  return [start((x1 + x2) / 2, width), start((y1 + y2) / 2, height), side, side];
}
