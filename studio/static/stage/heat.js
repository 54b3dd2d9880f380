// A heat map from a weight for each cell of a square grid, row by row.

import { html } from "../page/dom.js";

const SIDE = 112;
// Red, green, blue and opacity, from no weight to the largest. The picture shows where it is warm.
const RAMP = [
  [8, 10, 28, 190],
  [84, 24, 112, 150],
  [222, 78, 64, 115],
  [255, 190, 60, 95],
  [255, 250, 190, 70],
];

export function heatMap(weights) {
  const cells = Math.round(Math.sqrt(weights.length));
  const most = Math.max(...weights);
  const place = (pixel) => ((pixel + 0.5) * cells) / SIDE - 0.5;
  const pixels = new ImageData(SIDE, SIDE);
  for (let y = 0; y < SIDE; y++) {
    const row = between(place(y), cells, (n) => weights.slice(n * cells, (n + 1) * cells));
    for (let x = 0; x < SIDE; x++) {
      const [weight] = between(place(x), cells, (n) => [row[n]]);
      const colour = between((weight / most) * (RAMP.length - 1), RAMP.length, (n) => RAMP[n]);
      pixels.data.set(colour, 4 * (y * SIDE + x));
    }
  }
  const canvas = html("canvas", { width: SIDE, height: SIDE });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

/** The list of numbers at a fractional `place` among `count` lists. */
function between(place, count, listAt) {
  const at = Math.min(Math.max(place, 0), count - 1);
  const [low, high] = [listAt(Math.floor(at)), listAt(Math.ceil(at))];
  return low.map((value, n) => value + (at % 1) * (high[n] - value));
}
