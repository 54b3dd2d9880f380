// A narrative played back: its voice, its trace so far, and the word that is being said.

import { Words } from "../caption/words.js";
import { $, html, placed } from "../page/dom.js";
import { Player } from "../replay/player.js";
import { drawInk, TRAVEL } from "../stage/ink.js";

let shown = { words: [], lines: [] };
let voice = null; // decoded, since the page's policy allows no media elements
let speaker = null;
let source = null;

const player = new Player(showMoment, () => words.release());
const words = new Words($("narrative"), () => showMoment(player.time));
$("play").addEventListener("click", followPlayer);
$("time").addEventListener("input", followPlayer);

/** Stops what was playing. `sound` is a Blob, or null. */
export async function load({ sound, traces }) {
  const end = Math.max(0, ...traces.map((points) => points.at(-1)?.t ?? 0));
  const mine = (shown = { words: [], lines: traces.map((points) => points.map((p) => ({ ...p }))) });
  voice = null;
  showWords([]);
  player.reset(sound ? 0 : 1000 * end);
  followPlayer();
  if (!sound) return;
  const decoded = await new OfflineAudioContext(1, 1, 48000).decodeAudioData(
    await sound.arrayBuffer(),
  );
  if (shown !== mine) return;
  voice = decoded;
  player.reset(1000 * Math.max(end, voice.duration));
}

/** `timed` are { text, sentence, start, end }, in seconds. */
export function showWords(timed) {
  shown.words = timed;
  for (const point of shown.lines.flat())
    point.sentence = timed.length ? (timed[spokenAt(point.t)]?.sentence ?? TRAVEL) : undefined;
  words.show(timed, { numbered: shown.lines.length > 0 });
  timed.forEach(({ text, start, end }, n) => {
    if (start < end || !/[\p{L}\p{N}]/u.test(text)) return;
    words.spans[n].classList.add("unheard");
    words.spans[n].title = "This word is not heard in the recording.";
  });
}

function spokenAt(time) {
  return shown.words.findIndex(({ start, end }) => start <= time && time < end);
}

function showMoment(milliseconds) {
  const word = shown.words[words.pointed];
  const isOver = milliseconds >= player.length;
  const [from, to] = word ? [word.start, word.end] : [0, isOver ? Infinity : milliseconds / 1000];
  const lines = shown.lines
    .map((points) => points.filter(({ t }) => from <= t && t <= to))
    .filter((points) => points.length);
  const tip = to < Infinity && lines.at(-1)?.at(-1);
  drawInk(lines, ...(tip ? [placed(html("i", { class: "pointer" }), [tip.x, tip.y])] : []));
  const spoken = word ? -1 : spokenAt(to);
  words.spans.forEach((span, n) => {
    span.classList.toggle("spoken", n === spoken);
    span.classList.toggle("unspoken", !word && shown.words[n].start > to);
  });
}

function followPlayer() {
  source?.stop();
  source = null;
  if (!(voice && player.playing)) return;
  speaker ??= new AudioContext();
  source = new AudioBufferSourceNode(speaker, { buffer: voice });
  source.connect(speaker.destination);
  source.start(0, player.time / 1000);
}
