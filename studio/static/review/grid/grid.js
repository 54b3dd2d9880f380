// The grid. It is as tall as all of its rows, but has tiles only for those near the window.

import { $ } from "../../page/dom.js";
import { rowsOf } from "../catalogue.js";
import { Tile } from "./tile.js";

const SPARE = 2; // rows of tiles, above the window and below

const [scroller, grid] = [$("scroller"), $("grid")];
let keys = [];
let tiles = new Map();
let chosen = 0; // the one tile that Tab stops at
const unfilled = new Set();
let filling = false;

/** Without `fromTop`, it stays where it was scrolled to. */
export function showGrid(listed, { fromTop }) {
  keys = listed;
  if (fromTop) scroller.scrollTop = chosen = 0;
  for (const tile of tiles.values()) unfilled.add(tile);
  draw();
}

export function onTile(open) {
  grid.onclick = ({ target }) => {
    const tile = tileAt(target);
    if (tile) open(tile.key);
  };
}

export function focusTile(place) {
  chosen = Math.max(0, Math.min(place, keys.length - 1));
  const { columns, pitch } = measure();
  const top = Math.floor(chosen / columns) * pitch;
  const least = top + pitch + grid.offsetTop - scroller.offsetTop - scroller.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top);
  draw();
  (tiles.get(keys[chosen])?.button ?? scroller).focus({ preventScroll: true });
}

const tileAt = (element) => [...tiles.values()].find(({ item }) => item.contains(element));

function measure() {
  const { gridTemplateColumns, gridAutoRows, rowGap } = getComputedStyle(grid);
  const pitch = parseFloat(gridAutoRows) + parseFloat(rowGap);
  const inSight = Math.ceil(scroller.clientHeight / pitch);
  return { columns: gridTemplateColumns.split(" ").length, pitch, inSight };
}

function draw() {
  const { columns, pitch, inSight } = measure();
  grid.style.height = `${Math.ceil(keys.length / columns) * pitch}px`;
  grid.style.paddingTop = 0; // or it would hold up a grid that has shrunk
  const top = Math.floor(scroller.scrollTop / pitch);
  const first = Math.max(0, top - SPARE) * columns;
  grid.style.paddingTop = `${(first / columns) * pitch}px`;
  const shown = keys.slice(first, (top + inSight + 1 + SPARE) * columns);
  if (chosen < first || chosen >= first + shown.length) chosen = top * columns;
  arrange(shown.map((key) => tiles.get(key) ?? added(key)));
  [...tiles.values()].forEach(({ item, button }, n) => {
    [item.ariaPosInSet, item.ariaSetSize] = [first + n + 1, keys.length];
    button.tabIndex = first + n === chosen ? 0 : -1;
  });
  fill();
}

function added(key) {
  const tile = new Tile(key);
  unfilled.add(tile);
  return tile;
}

/** A tile that stays is not moved, since it would lose the focus. */
function arrange(wanted) {
  for (const tile of tiles.values()) if (!wanted.includes(tile)) tile.item.remove();
  wanted.forEach(({ item }, n) => {
    if (grid.children[n] !== item) grid.insertBefore(item, grid.children[n] ?? null);
  });
  tiles = new Map(wanted.map((tile) => [tile.key, tile]));
}

/** One request at a time, so that a fast scroll asks only for where it stops. */
async function fill() {
  const asked = [...tiles.values()].filter((tile) => unfilled.has(tile));
  if (filling || !asked.length) return;
  unfilled.clear();
  filling = true;
  const rows = await rowsOf(asked.map(({ key }) => key)).catch(() => []); // the page's notice says why
  filling = false;
  rows.forEach((row, n) => asked[n].show(row));
  fill();
}

scroller.addEventListener("scroll", draw, { passive: true });
new ResizeObserver(draw).observe(scroller);

grid.addEventListener("focusin", ({ target }) => (chosen = keys.indexOf(tileAt(target).key)));

grid.addEventListener("keydown", (event) => {
  const { columns, inSight } = measure();
  const page = columns * Math.max(1, inSight - 1);
  const step = {
    ArrowLeft: -1,
    ArrowRight: 1,
    ArrowUp: -columns,
    ArrowDown: columns,
    PageUp: -page,
    PageDown: page,
    Home: -Infinity,
    End: Infinity,
  }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  focusTile(chosen + step);
});
