// The view in which one draws, and the caption follows.

import { closeUps, crops } from "../caption/closeups.js";
import { Words } from "../caption/words.js";
import { $ } from "../page/dom.js";
import { saveRecord } from "../page/files.js";
import { dismiss, fail } from "../page/messages.js";
import { about, turns } from "../page/server.js";
import { light } from "../stage/highlight.js";
import { drawInk, TRAVEL } from "../stage/ink.js";
import { NUMBER, REGIONS, showLegend } from "../stage/legend.js";
import { showBoxes } from "../stage/stage.js";
import { followPen } from "./pen.js";
import { Drawing } from "./strokes.js";
import { onPace, tau } from "./tau.js";
import { tracesOf } from "./timeline.js";

const SLIDER_REST = 60; // milliseconds

let active = false;
let picture = null;
let drawing = new Drawing(null);
let unfinished = null; // an answer may arrive while the next stroke is being drawn
let reply = null;
let owners = new Map(); // for each stroke that `reply` covers, the sentence of each point

const strokes = () => (about.readsTrace ? drawing.strokes : []);
const nextTurn = turns();
const words = new Words($("caption"), (n) => {
  const word = reply?.words[n];
  $("frame").classList.toggle("pointing", n !== null);
  light(word, reply?.boxes, about.grid, word && about.pretrained ? subject(word) : undefined);
});
const pen = followPen($("frame"), {
  ignoresTap: () => words.pinned,
  onPress: () => words.release(),
  onMove(stroke) {
    unfinished = stroke;
    ink();
  },
  onEnd(stroke) {
    unfinished = null;
    if (stroke) change(() => drawing.add(stroke));
    else ink();
  },
});

const subject = ({ sentence }) => (owners.size ? `Sentence ${sentence + 1}` : "The whole picture");

export function enter(shown) {
  if (shown !== picture)
    [picture, drawing, reply, owners] = [shown, new Drawing(shown.key), null, new Map()];
  active = true;
  $("frame").classList.toggle("drawable", about.readsTrace);
  showLegend($("draw-legend"), picture ? marks() : []);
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

function change(edit) {
  edit?.();
  dismiss();
  recaption();
}

/** Nothing that is still on its way may be shown, and what is shown may not be saved. */
function outdate() {
  $("caption").ariaBusy = $("save").disabled = true;
  $("caption").classList.remove("growing");
  $("undo").disabled = !(about.readsTrace && drawing.canUndo);
  $("clear").disabled = strokes().length === 0;
  return nextTurn();
}

async function recaption() {
  if (!active) return;
  const [current, drawn] = [outdate(), strokes()];
  ink();
  const answer = await captionOf(drawn, current).catch((error) => {
    if (current()) fail(error, recaption);
  });
  if (!current()) return;
  // Showing the same words afresh would drop the one that is being pointed at.
  const shown = answer && answer === reply;
  take(answer, drawn, TRAVEL);
  if (shown) ink();
  else show();
  $("caption").ariaBusy = false;
  $("save").disabled = !(reply && drawn.length);
}

async function captionOf(drawn, current) {
  if (!picture) return null;
  if (!about.pretrained) {
    const boxes = await picture.boxes();
    if (!current()) return null;
    showBoxes(picture, boxes);
  }
  if (about.needsTrace && !drawn.length) return null;
  const grow = (part) => current() && showPart(part, drawn);
  return picture.caption(tracesOf(drawn), tau(), grow, current.signal);
}

function showPart(part, drawn) {
  $("caption").classList.add("growing");
  // The earlier strokes' sentences come first, and they are on the page already.
  if (reply?.record.caption.startsWith(part.record.caption)) return;
  take(part, drawn, undefined);
  show();
  $("caption").scrollTop = $("caption").scrollHeight;
}

/** `unowned` marks points of no sentence. Until the caption is whole, theirs may be to come. */
function take(answer, drawn, unowned) {
  reply = answer;
  const marked = (sentences) => sentences.map((sentence) => (sentence < 0 ? unowned : sentence));
  owners = new Map(reply?.sentences.map((sentences, s) => [drawn[s], marked(sentences)]));
}

function ink() {
  const lineOf = (stroke) =>
    stroke.points.map((at, p) => ({ ...at, sentence: owners.get(stroke)?.[p] }));
  drawInk([...strokes(), ...(unfinished ? [unfinished] : [])].map(lineOf));
}

function show() {
  const said = reply?.words ?? [];
  ink();
  words.show(said, { numbered: owners.size > 0 });
  $("hint").textContent = hint(said);
  $("hint").classList.toggle("inviting", about.readsTrace && strokes().length === 0);
  const wanted = picture?.image && reply && (owners.size || !about.pretrained);
  const figures = wanted
    ? (about.pretrained ? crops : closeUps)(said, picture.image, reply.boxes, about.grid)
    : [];
  $("closeups").replaceChildren(...figures.map(([figure, n]) => words.bind(figure, n)));
}

function hint(said) {
  if (!picture)
    return `Open a photograph ${about.readsTrace ? "and draw on it" : "to caption it"}.`;
  const blank = about.readsTrace && strokes().length === 0;
  if (about.pretrained) {
    if (blank)
      return "Circle anything in the photograph. Each thing gets a sentence, in the order that you draw.";
    return said.length ? "Circle something else, or point at a sentence to see its box." : "";
  }
  const hints = [
    !picture.image && "The store has no photograph of this image, so the boxes show its regions.",
    said.length > 0 && "Point at a word to see where it looked.",
    blank &&
      "Circle things in the order that you want them described. Linger where you want more said.",
  ];
  return hints.filter(Boolean).join(" ");
}

function marks() {
  const { readsTrace, pretrained, grid } = about;
  const attends = !pretrained && !grid;
  return [
    readsTrace && ["stroke", "Colour", "The sentence about this line."],
    readsTrace && NUMBER,
    readsTrace && ["waiting", "Dark line", "Not described yet."],
    pretrained && ["travel", "Dotted line", "Travel, which is not described."],
    pretrained && ["target", "Lit box", "What a sentence is about."],
    attends && ["target", "Lit box", "A word's largest share of attention."],
    attends && ["next", "Thin boxes", "At least a third as much."],
    grid && ["heat", "Heat map", "Where a word attended. Brighter is more."],
    !picture.image && REGIONS,
  ];
}

let resting = null;
onPace(() => {
  if (strokes().length === 0) return;
  outdate();
  clearTimeout(resting);
  resting = setTimeout(change, SLIDER_REST);
});

$("undo").onclick = () => change(() => drawing.undo());
$("clear").onclick = () => change(() => drawing.clear());
$("save").onclick = () => saveRecord(picture.id, reply.record);
$("draw-tools").classList.toggle("unused", !about.readsTrace);

addEventListener("keydown", (event) => {
  const undo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (!(undo && active) || event.target.type === "search") return;
  event.preventDefault();
  $("undo").click();
});
