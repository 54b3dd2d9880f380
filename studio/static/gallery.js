// The store's images, a page at a time.

import { $, html } from "./dom.js";
import { complain } from "./messages.js";
import { storedKey } from "./picture.js";
import { about, get, turns, url } from "./server.js";
import { sketchOf } from "./stage.js";

const TYPING_REST = 150; // milliseconds

const nextTurn = turns();
let chosen = null;

/** Resolves to the first page's images. */
export function startGallery(onPick) {
  let resting = null;
  $("gallery").hidden = false;
  $("split").hidden = about.splits.length < 2;
  $("split").append(...about.splits.map((split) => html("option", { value: split }, split)));
  $("split").onchange = () => turnTo(0, onPick);
  $("search").oninput = () => {
    clearTimeout(resting);
    resting = setTimeout(() => turnTo(0, onPick), TYPING_REST);
  };
  return turnTo(0, onPick);
}

export function markChosen(key) {
  chosen = key;
  for (const tile of $("tiles").children) tile.ariaCurrent = tile.value === key;
}

async function turnTo(start, onPick) {
  const current = nextTurn();
  try {
    const { total, size, images } = await get("images", {
      search: $("search").value,
      split: $("split").value,
      start,
    });
    if (!current()) return images;
    const [first, last, all] = [start + 1, start + images.length, total].map((n) =>
      n.toLocaleString("en"),
    );
    $("count").textContent = total ? `${first}–${last} of ${all}` : "No image has such an id";
    $("tiles").replaceChildren(...images.map((image) => tileOf(image, onPick)));
    Object.assign($("earlier"), {
      disabled: start === 0,
      onclick: () => turnTo(start - size, onPick),
    });
    Object.assign($("later"), {
      disabled: start + size >= total,
      onclick: () => turnTo(start + size, onPick),
    });
    markChosen(chosen);
    return images;
  } catch (error) {
    if (current()) complain(error.message);
    return [];
  }
}

function tileOf(image, onPick) {
  const key = storedKey(image.id);
  const src = url("picture", { picture: key, thumbnail: true });
  const face = image.sketch
    ? sketchOf(image.sketch)
    : html("img", { src, alt: "", draggable: false });
  const tile = html(
    "button",
    { class: "tile", value: key, title: image.id },
    face,
    html("span", {}, image.id),
  );
  tile.onclick = () => onPick(image);
  return tile;
}
