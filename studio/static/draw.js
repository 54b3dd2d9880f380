// The view in which one draws, and the caption follows.

import { closeUps } from "./closeups.js";
import { $ } from "./dom.js";
import { saveRecord } from "./files.js";
import { drawInk } from "./ink.js";
import { light } from "./light.js";
import { complain, dismiss } from "./messages.js";
import { followPen } from "./pen.js";
import { about, turns } from "./server.js";
import { showBoxes } from "./stage.js";
import { tracesOf } from "./timeline.js";
import { Words } from "./words.js";

const SLIDER_REST = 60; // milliseconds

let active = false;
let picture = null;
let boxes = [];
let strokes = [];
let unfinished = null; // an answer may arrive while the next stroke is being drawn
let reply = null;

const nextTurn = turns();
const words = new Words($("caption"), (n) => {
  $("frame").classList.toggle("pointing", n !== null);
  light(reply?.words[n], boxes, about.grid);
});
const pen = followPen($("frame"), {
  onMove(stroke) {
    if (words.pointed !== null) words.release();
    unfinished = stroke;
    ink();
  },
  onEnd(stroke) {
    unfinished = null;
    if (stroke) change([...strokes, stroke]);
    else ink();
  },
});

export function enter(shown) {
  if (shown !== picture) [picture, boxes, strokes, reply] = [shown, [], [], null];
  active = true;
  $("frame").classList.toggle("drawable", about.readsTrace);
  show();
  recaption();
}

export function leave() {
  pen.drop();
  words.release();
  nextTurn();
  active = false;
  $("frame").classList.remove("drawable");
}

function change(newStrokes) {
  strokes = newStrokes;
  dismiss();
  recaption();
}

/** Nothing that is still on its way may be shown, and what is shown may not be saved. */
function outdate() {
  $("caption").ariaBusy = $("save").disabled = true;
  $("undo").disabled = $("clear").disabled = strokes.length === 0;
  return nextTurn();
}

async function recaption() {
  if (!active) return;
  const [current, drawn, tau] = [outdate(), strokes, tauOfSlider()];
  ink();
  let answer = null;
  try {
    if (picture) {
      const found = await picture.boxes();
      if (!current()) return;
      showBoxes(picture, (boxes = found));
      if (drawn.length || !about.needsTrace) answer = await picture.caption(tracesOf(drawn), tau);
    }
  } catch (error) {
    if (current()) complain(error.message);
  }
  if (!current()) return;
  reply = answer;
  drawn.forEach(({ points }, s) =>
    points.forEach((at, p) => (at.sentence = reply?.sentences[s][p])),
  );
  show();
  $("caption").ariaBusy = false;
  $("save").disabled = !(reply && drawn.length);
}

function ink() {
  drawInk([...strokes, ...(unfinished ? [unfinished] : [])].map((stroke) => stroke.points));
}

function show() {
  const said = reply?.words ?? [];
  ink();
  words.show(said, { numbered: strokes.length > 0 });
  $("hint").textContent = hint(said);
  const figures = picture?.image ? closeUps(said, picture.image, boxes, about.grid) : [];
  $("closeups").replaceChildren(...figures.map(([figure, n]) => words.bind(figure, n)));
}

function hint(said) {
  if (!picture)
    return `Open a photograph ${about.readsTrace ? "and draw on it" : "to caption it"}.`;
  const hints = [
    !picture.image && "The store has no photograph of this image, so the boxes show its regions.",
    said.length > 0 && "Point at a word to see where it looked.",
    about.readsTrace &&
      strokes.length === 0 &&
      "Circle things in the order that you want them described. Linger where you want more said.",
  ];
  return hints.filter(Boolean).join(" ");
}

// The slider counts eighths of the run's τ, so that the run's own is always one of its stops.
const tauOfSlider = () => Math.max(1, Math.round(1000 * $("tau").value)) / 1000;

function showTau() {
  $("tau-text").textContent = `τ = ${tauOfSlider().toFixed(about.tau < 0.08 ? 3 : 2)} s`;
}

let resting = null;
const eighths = (count) => (count * Math.round(1000 * about.tau)) / 8000;
Object.assign($("tau"), { min: eighths(2), max: eighths(24), step: eighths(1), value: eighths(8) });
$("tau").oninput = () => {
  showTau();
  if (strokes.length === 0) return;
  outdate();
  clearTimeout(resting);
  resting = setTimeout(() => change(strokes), SLIDER_REST);
};
showTau();

$("undo").onclick = () => change(strokes.slice(0, -1));
$("clear").onclick = () => change([]);
$("save").onclick = () => saveRecord(picture.id, reply.record);
$("draw-tools").classList.toggle("unused", !about.readsTrace);

addEventListener("keydown", (event) => {
  const undo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (!(undo && active) || event.target.type === "search") return;
  event.preventDefault();
  $("undo").click();
});
