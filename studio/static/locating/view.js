// The view in which one types a caption, and the trace follows.

import { $, html, withShares } from "../page/dom.js";
import { saveRecord } from "../page/files.js";
import { recall, remember } from "../page/memory.js";
import { dismiss, during, fail } from "../page/messages.js";
import { turns } from "../page/server.js";
import { coloured } from "../stage/colours.js";
import { drawInk } from "../stage/ink.js";

const WAITING = "Looking for each thing… The first caption loads two models, which are fetched once.";

const nextTurn = turns();
let picture = null;
let record = null;
let frame = null;

const found = () => record.things.filter(({ box }) => box);
const saidAt = (time) => ({ start, end }) => start <= time && time < end;

export function enter(shown) {
  picture = shown;
  $("typed").value = (picture && recall(`typed ${picture.key}`)) ?? "";
  show(null);
  $("typed").focus({ preventScroll: true });
}

export function leave() {
  nextTurn();
  cancelAnimationFrame(frame);
}

async function trace() {
  const current = nextTurn();
  dismiss();
  show(null);
  try {
    const answer = await during(WAITING, picture.locate($("typed").value));
    if (current()) show(answer);
  } catch (error) {
    if (current()) fail(error, trace);
  }
}

function show(answer) {
  record = answer;
  cancelAnimationFrame(frame);
  allow();
  $("located-play").disabled = $("located-save").disabled = !record;
  $("located-hint").textContent = hint();
  $("located").replaceChildren(...(record?.timed_caption ?? []).flatMap((each) => [word(each), " "]));
  if (!record) drawInk([]);
  else if (matchMedia("(prefers-reduced-motion)").matches) draw(Infinity);
  else play();
}

function allow() {
  $("trace-it").disabled = !(picture?.image && $("typed").value.trim());
}

function hint() {
  if (!picture?.image) return "Open a photograph, and type what it shows.";
  if (!record) return "Type what the photograph shows, in English, and press Enter.";
  const absent = record.things.filter(({ box }) => !box).map(({ name }) => name);
  return [
    absent.length && `Not found in the picture: ${absent.join(", ")}.`,
    found().length ? "The trace is predicted, and may be wrong." : "There is nothing to point at.",
  ]
    .filter(Boolean)
    .join(" ");
}

function word({ utterance, start_time: time }) {
  const span = html("span", { class: "word" }, utterance);
  const thing = record.things.find(saidAt(time));
  if (thing) span.classList.add(thing.box ? "sentence" : "absent");
  return coloured(span, found().indexOf(thing));
}

function play() {
  cancelAnimationFrame(frame);
  const began = performance.now();
  const step = () => {
    const time = (performance.now() - began) / 1000;
    const over = time > record.timed_caption.at(-1).end_time;
    draw(over ? Infinity : time);
    if (!over) frame = requestAnimationFrame(step);
  };
  step();
}

/** Each thing has a colour, from the end of the name before it. */
function draw(time) {
  const things = found();
  const owner = (t) => Math.min(things.filter(({ end }) => end + 0.1 <= t).length, things.length - 1);
  const lines = record.traces
    .map((stroke) => stroke.filter(({ t }) => t <= time))
    .filter((stroke) => stroke.length)
    .map((stroke) => stroke.map((point) => ({ ...point, sentence: owner(point.t) })));
  const label = ({ name, start }, n) => {
    const { x, y } = lines.flat().findLast(({ t }) => t <= start);
    return coloured(withShares(html("span", { class: "tip" }, name), { x, y }), n);
  };
  drawInk(lines);
  $("marks").replaceChildren(...things.filter(({ start }) => start <= time).map(label));
  record.timed_caption.forEach(({ start_time: start, end_time: end }, n) => {
    const { classList } = $("located").children[n];
    classList.toggle("spoken", saidAt(time)({ start, end }));
    classList.toggle("unspoken", time < start);
  });
}

$("typed").oninput = () => {
  if (picture) remember(`typed ${picture.key}`, $("typed").value);
  allow();
};
$("typed").onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  $("trace-it").click();
};
$("trace-it").onclick = trace;
$("located-play").onclick = play;
$("located-save").onclick = () => saveRecord(picture.id, record);
