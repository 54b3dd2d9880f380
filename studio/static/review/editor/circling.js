// Circling something adds a region, and a sentence about it: the model's, or one's own.

import { followPen } from "../../drawing/pen.js";
import { tracesOf } from "../../drawing/timeline.js";
import { $, html, placed, withShares } from "../../page/dom.js";
import { modelLost, modelReady } from "../../page/loading.js";
import { fail } from "../../page/messages.js";
import { post } from "../../page/server.js";
import { coloured } from "../../stage/colours.js";
import { drawInk } from "../../stage/ink.js";
import { say } from "../words.js";
import { remover } from "./keywords.js";

const SMALLEST = 0.02; // of the picture, each way
const WIDEST_GAP = 0.6; // of a loop's length. A swipe, to scroll, is nearly all gap
const NOT_LOADED = 503;

let edit = null;
let changed = null;
const awaited = new WeakSet();
const views = new Map(); // for each region, its field and its box

/** `onChange` is called after each change to `shown`. With null, there is nothing to circle. */
export function showRegions(shown, onChange) {
  if (shown?.row.key !== edit?.row.key) pen.drop();
  [edit, changed] = [shown, onChange];
  $("frame").classList.toggle("drawable", Boolean(edit));
  views.clear();
  const regions = edit?.regions ?? [];
  $("regions").replaceChildren(...regions.map(item));
  $("boxes").replaceChildren(...[...views.values()].map(({ box }) => box), ...regions.map(corner));
  showSentences();
}

export function showSentences() {
  for (const [region, { field, box }] of views) {
    const waiting = awaited.has(region) && !region.text;
    if (field.value !== region.text) field.value = region.text;
    field.placeholder = waiting ? "Type it, or wait for the model…" : "Type a sentence about it";
    box.classList.toggle("waiting", waiting);
  }
}

const number = (n) => coloured(html("span", { class: "number" }, n + 1), n);
const corner = ({ box: [x, y] }, n) => withShares(number(n), { x, y });

function item(region, n) {
  const field = html("textarea", { rows: 1, dir: "auto", "aria-label": `Sentence ${n + 1}` });
  const box = coloured(placed(html("div", { class: "box" }), region.box), n);
  const remove = remover(`Remove region ${n + 1} and its sentence`);
  const element = html("li", {}, number(n), field, remove);
  field.oninput = () => {
    edit.describe(region, field.value);
    changed();
  };
  field.onkeydown = (event) => event.key === "Enter" && event.preventDefault();
  remove.onclick = () => {
    edit.removeRegion(region);
    showRegions(edit, changed);
    changed();
    $("editor").focus({ preventScroll: true });
  };
  element.onpointerenter = field.onfocus = () => box.classList.add("lit");
  element.onpointerleave = field.onblur = () => box.classList.remove("lit");
  views.set(region, { field, box });
  return element;
}

const pen = followPen($("frame"), {
  ignoresTap: () => true,
  onPress() {},
  onMove: ({ points }) => drawInk([points]),
  onEnd(stroke) {
    drawInk([]);
    if (!stroke) return;
    const box = boxAround(stroke.points);
    if (!box) return say("Draw a loop around the thing.");
    const region = edit.addRegion(box);
    showRegions(edit, changed);
    ask(region, JSON.stringify({ picture: edit.row.key, traces: tracesOf([stroke]) }));
  },
});

function boxAround(points) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const box = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  const between = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
  const length = points.slice(1).reduce((sum, point, n) => sum + between(point, points[n]), 0);
  const closed = between(points[0], points.at(-1)) < WIDEST_GAP * length;
  return closed && Math.min(box[2] - box[0], box[3] - box[1]) >= SMALLEST ? box : null;
}

let queue = Promise.resolve();

/** So that sentences come in the order of their circles. */
function inTurn(request) {
  return (queue = queue.then(request, request));
}

/** A sentence that comes after one has typed one's own, or moved on, is dropped. */
async function ask(region, drawing) {
  const wanted = () => views.has(region) && !region.text;
  awaited.add(region);
  showSentences();
  try {
    await modelReady();
    const { text } = await inTurn(() => wanted() && post("review/sentence", drawing));
    if (!wanted()) return;
    edit.describe(region, text);
    changed();
    say(`Added: ${text}`);
  } catch (error) {
    if (error.status === NOT_LOADED) {
      modelLost();
      return await ask(region, drawing);
    }
    if (wanted()) fail(error, () => ask(region, drawing), "No sentence was written. ");
  } finally {
    awaited.delete(region);
    showSentences();
  }
}
