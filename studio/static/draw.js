// The view in which one draws, and the caption follows.

import { closeUp } from "./closeups.js";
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

const RUN_TAU_MS = Math.round(1000 * about.tau);
const SLIDER_REST = 60; // milliseconds

let active = false;
let picture = null;
let boxes = [];
let strokes = [];
let reply = null;

const nextTurn = turns();
const words = new Words($("caption"), (n) => {
  $("frame").classList.toggle("pointing", n !== null);
  light(reply?.words[n], boxes, about.grid);
});
const pen = followPen($("frame"), {
  onMove(stroke) {
    if (words.pointed !== null) words.release();
    ink(stroke);
  },
  onEnd: (stroke) => (stroke ? change([...strokes, stroke]) : ink()),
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
  drawn.forEach((stroke, s) => stroke.points.forEach((point, p) => (point.sentence = sentenceAt(s, p))));
  show();
  $("caption").ariaBusy = false;
  $("save").disabled = !(reply && drawn.length);
}

/** The record's times are those that the model read, at the run's own τ. */
function sentenceAt(stroke, point) {
  return reply?.stretches[Math.floor(Math.round(1000 * reply.record.traces[stroke][point].t) / RUN_TAU_MS)];
}

function ink(unfinished) {
  drawInk([...strokes, ...(unfinished ? [unfinished] : [])].map((stroke) => stroke.points));
}

function show() {
  const said = reply?.words ?? [];
  ink();
  words.show(said, { numbered: strokes.length > 0 });
  $("hint").textContent = hint(said);
  const figures = said.flatMap((word, n) =>
    word.content && picture.image ? [words.bind(closeUp(word, picture.image, boxes, about.grid), n)] : [],
  );
  $("closeups").replaceChildren(...figures);
}

function hint(said) {
  if (!picture) return about.readsTrace ? "Open a photograph and draw on it. The caption follows your trace." : "Open a photograph to read its caption.";
  const lacking = picture.image ? "" : "The store has no photograph of this image, so the boxes show its regions. ";
  if (said.length === 0) {
    return lacking + (about.needsTrace ? "Circle things in the order that you want them described. Linger where you want more said." : "");
  }
  const steer = about.readsTrace && strokes.length === 0 ? " Draw on the picture to steer the caption." : "";
  return `${lacking}Point at a word to see where the model looked.${steer}`;
}

// The slider counts eighths of the run's τ, so that the run's own is always one of its stops.
const tauOfSlider = () => Math.max(1, Math.round(1000 * $("tau").value)) / 1000;

function showTau() {
  $("tau-text").textContent = `τ = ${tauOfSlider().toFixed(about.tau < 0.08 ? 3 : 2)} s`;
}

let resting = null;
Object.assign($("tau"), { min: RUN_TAU_MS / 4000, max: (3 * RUN_TAU_MS) / 1000, step: RUN_TAU_MS / 8000, value: about.tau });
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
