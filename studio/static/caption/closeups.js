// Small pictures of where a run's content words looked, or of what each sentence is about.

import { html } from "../page/dom.js";
import { coloured } from "../stage/colours.js";
import { heatMap } from "../stage/heat.js";
import { bare, ranked } from "../stage/highlight.js";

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

/** The same pairs for a pretrained model, which has a box for each sentence. */
export function crops(words, image, boxes) {
  const { naturalWidth: width, naturalHeight: height } = image;
  return boxes.map(([x1, y1, x2, y2], sentence) => {
    const [across, down] = [(x2 - x1) * width, (y2 - y1) * height];
    const [w, h] = [across, down].map((side) => (SIDE * side) / Math.max(across, down));
    const canvas = html("canvas", { width: SIDE, height: SIDE });
    const from = [x1 * width, y1 * height, across, down];
    canvas.getContext("2d").drawImage(image, ...from, (SIDE - w) / 2, (SIDE - h) / 2, w, h);
    const figure = html("figure", {}, canvas, html("figcaption", {}, sentence + 1));
    return [coloured(figure, sentence), words.findIndex((word) => word.sentence === sentence)];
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
