// The store's images, a page at a time.

import { $, html } from "../page/dom.js";
import { fail } from "../page/messages.js";
import { about, get, turns, url } from "../page/server.js";
import { sketchOf } from "../stage/stage.js";

const TYPING_REST = 150; // milliseconds

const nextTurn = turns();
let chosen = null;

/** Resolves to the first page's images. */
export function startGallery(onPick) {
  let resting = null;
  $("gallery").hidden = $("browsing").hidden = $("tiles").hidden = false;
  $("gallery-heading").textContent = "Store";
  $("split").hidden = about.splits.length < 2;
  $("split").append(...about.splits.map((split) => html("option", { value: split }, split)));
  $("split").onchange = () => turnTo(0, onPick);
  $("search").oninput = () => {
    clearTimeout(resting);
    resting = setTimeout(() => turnTo(0, onPick), TYPING_REST);
  };
  $("search").onkeydown = async (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    clearTimeout(resting);
    const [first] = await turnTo(0, onPick); // the tiles may still be those of the last letter
    if (first) onPick(first);
  };
  return turnTo(0, onPick);
}

export function markChosen(key = chosen) {
  chosen = key;
  for (const tile of document.querySelectorAll(".tile")) tile.ariaCurrent = tile.value === key;
}

async function turnTo(start, onPick) {
  const current = nextTurn();
  try {
    const { total, size, ...page } = await get("images", {
      search: $("search").value,
      split: $("split").value,
      start,
    });
    const images = page.images.map(entryOf);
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
    markChosen();
    return images;
  } catch (error) {
    if (current()) fail(error, () => turnTo(start, onPick));
    return [];
  }
}

function entryOf({ id, split, sketch }) {
  const name = split ? `${id} · ${split}` : id;
  return { key: `store:${id}`, id, name, title: id, stored: true, sketch };
}

export function tileOf(entry, onPick) {
  const { key, title, sketch } = entry;
  const src = url("picture", { picture: key, thumbnail: true });
  const face = sketch ? sketchOf(sketch) : html("img", { src, alt: "", draggable: false });
  face.onerror = () => face.replaceWith(sketchOf([]));
  const tile = html("button", { class: "tile", value: key, title }, face, html("span", {}, title));
  tile.onclick = () => onPick(entry);
  return tile;
}
