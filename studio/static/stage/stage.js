// The picture itself. Without a photograph, its regions stand in for it.

import { $, svg } from "../page/dom.js";

const UNKNOWN_RATIO = 4 / 3; // a store keeps boxes as shares, and not the image's size

export function showPicture({ image, name }) {
  $("stage").style.setProperty(
    "--ratio",
    image ? image.naturalWidth / image.naturalHeight : UNKNOWN_RATIO,
  );
  $("ground").replaceChildren(image ?? sketchOf([]));
  $("welcome").hidden = true;
  $("frame").hidden = false;
  for (const label of document.querySelectorAll(".name")) label.textContent = label.title = name;
}

export function showBoxes({ image }, boxes) {
  if (!image) $("ground").replaceChildren(sketchOf(boxes));
}

export function sketchOf(boxes) {
  const rectangles = boxes.map(([x, y, x2, y2]) =>
    svg("rect", { x, y, width: x2 - x, height: y2 - y }),
  );
  return svg(
    "svg",
    { class: "sketch", viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    ...rectangles,
  );
}
