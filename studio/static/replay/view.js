// The view that plays a narrative of the store: its trace, words, windows and targets, in time.

import { Words } from "../caption/words.js";
import { $, html, placed } from "../page/dom.js";
import { fail } from "../page/messages.js";
import { get, turns } from "../page/server.js";
import { coloured } from "../stage/colours.js";
import { bare, light } from "../stage/highlight.js";
import { drawInk } from "../stage/ink.js";
import { NUMBER, REGIONS, showLegend } from "../stage/legend.js";
import { showBoxes } from "../stage/stage.js";
import { Player } from "./player.js";

const JUMP = 0.15; // of the picture. A store joins a trace's strokes, and this parts them again.
const CROWDED = 120; // windows
const NO_NARRATIVE = 404;

let picture = null;
let narrative = null;
let lit;

const nextTurn = turns();
const player = new Player(showMoment, () => words.release());
const words = new Words($("narrative"), () => showMoment(player.time));
$("annotator").onchange = () => load({ annotator: $("annotator").value });
$("frame").addEventListener("pointerdown", () => narrative && words.release());

export function enter(shown) {
  picture = shown;
  $("annotator").hidden = true;
  show(null, "");
  if (picture?.stored) load({});
  else
    $("replay-hint").textContent =
      "Pick one of the store's images to see what the trainer is given.";
}

export function leave() {
  nextTurn();
  show(null, "");
}

async function load(which) {
  const current = nextTurn();
  try {
    const found = await get("narrative", { image: picture.id, ...which });
    if (!current()) return;
    showBoxes(picture, found.boxes);
    const options = found.annotators.map((id) => html("option", { value: id }, `Annotator ${id}`));
    $("annotator").replaceChildren(...options);
    Object.assign($("annotator"), { value: found.annotator, hidden: false });
    show(found, hintFor(found));
  } catch (error) {
    if (!current()) return;
    show(null, error.message);
    if (error.status !== NO_NARRATIVE) fail(error, () => load(which));
  }
}

function hintFor({ t, source }) {
  if (t.length) return "Play it, or point at a word.";
  return source === "gradcam" ? "Words in bold have a target." : "This caption has no trace.";
}

function show(found, hint) {
  [narrative, lit] = [found, undefined];
  const traced = Boolean(found?.t.length);
  $("replay-hint").textContent = hint;
  $("legend").hidden = !found;
  $("window-row").hidden = !traced;
  $("target-key").className = `key ${found?.grid ? "heat" : "target"}`;
  showLegend($("replay-legend"), found ? marks(found, traced) : []);
  $("replay-tools").classList.toggle("unused", Boolean(found) && !traced);
  words.show(found?.words ?? [], { numbered: traced });
  words.spans.forEach((span, n) => {
    span.classList.toggle("named", found.source === "gradcam" && found.words[n].weights !== null);
  });
  const length = traced ? Math.max(found.t.at(-1), ...found.words.map((word) => word.end)) + 1 : 0;
  player.reset(length);
  const blocks = (found?.windowSentences ?? []).map((sentence, n) => {
    const [from, to] = [n, n + 1].map((edge) =>
      Math.min((found.t[0] + edge * found.tau) / length, 1),
    );
    return coloured(placed(html("i"), [from, 0, to, 1]), sentence);
  });
  $("windows").replaceChildren(...blocks);
  $("windows").classList.toggle("crowded", blocks.length > CROWDED);
}

function marks({ grid }, traced) {
  return [
    traced && ["stroke", "Colour", "The sentence that was being spoken."],
    traced && NUMBER,
    traced && ["travel", "Dotted line", "Nothing was being spoken."],
    !grid && ["next", "Thin boxes", "At least a third of the lit target."],
    !picture.image && REGIONS,
  ];
}

function showMoment(time) {
  if (!narrative) {
    drawInk([]);
    light(null);
    return;
  }
  const { t, tau, windows } = narrative;
  // Of utterances that overlap, the one that started last, as in the store's alignment.
  const spoken = narrative.words.findLastIndex(({ start, end }) => start <= time && time < end);
  words.spans.forEach((span, n) => {
    span.classList.toggle("spoken", n === spoken);
    span.classList.toggle("unspoken", t.length > 0 && narrative.words[n].start > time);
  });
  const n = time < player.length ? Math.floor((time - t[0]) / tau) : -1;
  const frames = windows[n] ? [placed(html("div", { class: "box window" }), windows[n])] : [];
  drawInk(linesUntil(time), ...frames);
  $("window-text").textContent =
    `${windows[n] ? `${n + 1} of ` : ""}${windows.length}, each the box around ${tau / 1000} s of the trace.`;
  $("frame").classList.toggle("pointing", words.pointed !== null);
  showTarget(narrative.words[words.pointed ?? spoken] ?? null);
}

function showTarget(word) {
  if (word === lit) return;
  lit = word;
  light(word, narrative.boxes, narrative.grid);
  const what =
    narrative.source === "gradcam"
      ? "the Grad-CAM map of the class that it names"
      : "the share of its trace points inside each region";
  let text = `For ${word ? `“${bare(word)}”` : "a word"}, ${what}.`;
  if (word && !word.weights) text = `“${bare(word)}” has none.`;
  else if (word && !word.weights.some(Boolean))
    text = `At “${bare(word)}”, the trace is in no region.`;
  $("target-text").textContent = text;
}

function linesUntil(time) {
  const { x, y, t, sentences } = narrative;
  const lines = [];
  for (let n = 0; n < t.length && t[n] <= time; n++) {
    if (n === 0 || Math.hypot(x[n] - x[n - 1], y[n] - y[n - 1]) > JUMP) lines.push([]);
    lines.at(-1).push({ x: x[n], y: y[n], sentence: sentences[n] });
  }
  return lines;
}
