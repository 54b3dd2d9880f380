// Small pictures of where the content words looked.

import { coloured } from "./colours.js";
import { html } from "./dom.js";
import { heatMap } from "./heat.js";
import { bare, ranked } from "./light.js";

const SIDE = 192;

/** [figure, its first word's number] pairs. A sentence's words share the figure of a region. */
export function closeUps(words, image, boxes, grid) {
  const groups = new Map();
  words.forEach((word, n) => {
    if (!word.content) return;
    const key = grid ? n : `${word.sentence} ${ranked(word.weights, boxes)[0]}`;
    if (!groups.has(key)) groups.set(key, { n, texts: new Set() });
    groups.get(key).texts.add(bare(word));
  });
  return [...groups.values()].map(({ n, texts }) => {
    const label = html("figcaption", {}, [...texts].join(", "));
    const figure = html("figure", {}, canvasOf(words[n], image, boxes, grid), label);
    return [coloured(figure, words[n].sentence), n];
  });
}

function canvasOf(word, image, boxes, grid) {
  const height = grid ? Math.ceil((SIDE * image.naturalHeight) / image.naturalWidth) : SIDE;
  const canvas = html("canvas", { width: SIDE, height });
  const context = canvas.getContext("2d");
  if (grid) {
    for (const layer of [image, heatMap(word.weights)])
      context.drawImage(layer, 0, 0, SIDE, height);
  } else {
    const [best] = ranked(word.weights, boxes);
    context.drawImage(image, ...squareAround(boxes[best], image), 0, 0, SIDE, SIDE);
  }
  return canvas;
}

/** Left, top, width and height in pixels, within the image. */
function squareAround([x1, y1, x2, y2], { naturalWidth: width, naturalHeight: height }) {
  const wanted = Math.max((x2 - x1) * width, (y2 - y1) * height, 32);
  const side = Math.min(wanted, width, height);
  const start = (middle, room) => Math.min(Math.max(middle * room - side / 2, 0), room - side);
  return [start((x1 + x2) / 2, width), start((y1 + y2) / 2, height), side, side];
}
