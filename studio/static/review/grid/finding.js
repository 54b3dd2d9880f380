// Which rows the grid lists: the search, and the filters.

import { $, html } from "../../page/dom.js";
import { fail } from "../../page/messages.js";
import { get, turns } from "../../page/server.js";
import * as unsaved from "../unsaved.js";
import { counted, figure, setText } from "../words.js";
import { focusTile, showGrid } from "./grid.js";

const TYPING_REST = 200; // milliseconds
const FILTERS = {
  unsaved: "Unsaved",
  all: "All",
  model: "Drafts",
  edited: "Edited",
  known: "Known",
  untagged: "No keywords",
};

/** They hold still while a photograph is open, so that a save does not change what comes next. */
export let keys = [];
export const wanted = { search: "", show: "all" };

const nextTurn = turns();
const buttons = new Map(Object.entries(FILTERS).map(filter));
let listed = null;
let changed = null;

export const onFind = (listener) => (changed = listener);

export function want({ search = "", show }) {
  Object.assign(wanted, { search, show: buttons.has(show) ? show : "all" });
  $("query").value = search;
}

export async function list() {
  const [current, { search, show }] = [nextTurn(), wanted];
  $("grid").ariaBusy = true;
  try {
    const found = await get("review/list", { search, show: show === "unsaved" ? "all" : show });
    if (!current()) return;
    keys = show === "unsaved" ? unsaved.keys() : found.keys;
    showCounts({ ...found.counts, unsaved: unsaved.keys().length });
    showGrid(keys, { fromTop: listed !== `${show} ${search}` });
    listed = `${show} ${search}`;
  } catch (error) {
    if (current()) fail(error, list);
  }
  if (current()) $("grid").ariaBusy = false;
}

function filter([name, label]) {
  const button = html("button", { hidden: "" }, label, " ", html("span", { class: "figures" }));
  button.onclick = () => find({ show: name });
  $("filters").append(button);
  return [name, button];
}

function find(change) {
  Object.assign(wanted, change);
  changed();
  return list();
}

function showCounts(counts) {
  const idle = { unsaved: !counts.unsaved, untagged: [0, counts.all].includes(counts.untagged) };
  for (const [name, button] of buttons) {
    button.hidden = idle[name] && name !== wanted.show;
    button.ariaPressed = name === wanted.show;
    button.lastChild.textContent = figure(counts[name]);
  }
  setText($("found"), counted(keys.length, "photograph"));
  $("nothing").hidden = keys.length > 0;
  $("nothing").textContent = whyNone(counts);
}

function whyNone({ all }) {
  const search = wanted.search.trim();
  if (search) return `Nothing${all ? " under this filter" : ""} was found for “${search}”.`;
  if (!all) return "The catalogue has no rows yet.";
  return wanted.show === "model" ? "Every draft has been reviewed." : "There are none of these.";
}

let resting = null;

function search() {
  clearTimeout(resting);
  return find({ search: $("query").value });
}

$("query").addEventListener("input", () => {
  $("grid").ariaBusy = true;
  nextTurn();
  clearTimeout(resting);
  resting = setTimeout(search, TYPING_REST);
});

$("query").addEventListener("keydown", async ({ key, isComposing }) => {
  if (isComposing || !["Enter", "ArrowDown"].includes(key)) return;
  await search();
  if (keys.length) focusTile(0);
});
