// The photographs that are in no store: those that were opened here, then the samples.

import { $, html } from "../page/dom.js";
import { recall, remember } from "../page/memory.js";
import { about } from "../page/server.js";
import { markChosen, tileOf } from "./gallery.js";

const KEPT = 24; // uploads

const uploads = () => recall("uploads", []);

export const samples = about.samples.map(({ key, title, file, credit }) => ({
  key,
  title,
  credit,
  id: file.replace(/\.\w+$/, ""),
  name: `${title} · ${credit}`,
}));

export function shelve(entry) {
  remember("uploads", [entry, ...uploads().filter(({ key }) => key !== entry.key)].slice(0, KEPT));
}

export function showShelf(onPick) {
  const tiles = [...uploads(), ...samples].map((entry) => {
    const tile = tileOf(entry, onPick);
    if (entry.credit) tile.append(html("small", { title: entry.credit }, entry.credit));
    return tile;
  });
  $("shelf").replaceChildren(...tiles);
  if (tiles.length > 1) $("gallery").hidden = false; // a lone upload is the open one
  markChosen();
}
