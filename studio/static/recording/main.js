// Going through a folder: record, correct, play back, save.

import { $, html } from "../page/dom.js";
import { complain, dismiss, during, fail } from "../page/messages.js";
import { get, turns, url } from "../page/server.js";
import { showPicture } from "../stage/stage.js";
import { Draft } from "./draft.js";
import * as playback from "./playback.js";
import { startTake } from "./recorder.js";

const TYPING_PAUSE = 400; // milliseconds
const CHANGED_ELSEWHERE = 409;

const folder = await get("recording/folder");
const nextHearing = turns();
let draft = new Draft(folder.next ?? folder.names[0]);
let step = "opening"; // or unreadable, ready, starting, recording, listening, saving
let stopTake = null;
let typing = null;

const hasMicrophone = () => $("no-microphone").hidden;

function enter(next) {
  step = next;
  const [isReady, isRecording] = [step === "ready", step === "recording"];
  const place = folder.names.indexOf(draft.name);
  const canLeave = isReady || step === "unreadable";
  document.body.classList.toggle("recording", isRecording);
  $("record").disabled = !(isReady || isRecording);
  const again = draft.sound || draft.traces.length ? " again" : "";
  $("record").textContent = isRecording ? "Stop" : (hasMicrophone() ? "Record" : "Point") + again;
  $("text").disabled = !(isReady || step === "listening");
  $("save").disabled = !(isReady && draft.isChanged && draft.caption.trim());
  $("save").textContent = draft.replaces ? "Replace and go on" : "Save and go on";
  $("earlier").disabled = !canLeave || place === 0;
  $("later").disabled = !canLeave || place === folder.names.length - 1;
  $("state").textContent = draft.isChanged ? "Not saved" : draft.replaces && "Saved";
  $("count").textContent = `${place + 1} of ${folder.names.length} · ${folder.saved.length} saved`;
  $("hint").textContent = hint();
}

function hint() {
  if (step === "recording")
    return `${hasMicrophone() ? "Speak, and point" : "Point"} at each thing in turn. Space stops.`;
  if (step !== "ready") return "";
  if (draft.sound) return "Play it back. Correct the words here, and they are timed again.";
  if (!hasMicrophone()) return "Type what you see. You can also point at the things, in that order.";
  return "Press Space or Record. Say what you see, and move the pointer over each thing as you name it.";
}

function note(text) {
  $("note").textContent = text;
  $("note").hidden = !text;
}

async function open(name, said = "") {
  nextHearing();
  dismiss();
  draft = new Draft(name);
  enter("opening");
  let problem = null;
  try {
    const opening = Promise.all([photograph(name), Draft.open(name)]);
    const [image, opened] = await during("Reading the photograph…", opening);
    showPicture({ image, name });
    draft = opened;
  } catch (error) {
    problem = `${name} cannot be shown. ${error.message}`;
    document.querySelector(".name").textContent = name;
  }
  $("welcome").textContent = problem;
  [$("welcome").hidden, $("frame").hidden] = [!problem, Boolean(problem)];
  note(draft.lacksVoice ? "The file of this narrative's voice is missing." : said);
  showDraft();
  enter(problem ? "unreadable" : "ready");
  document.activeElement.blur(); // so that Space records
}

async function photograph(name) {
  const image = html("img", { src: url("recording/photograph", { name }), alt: name });
  await image.decode().catch(() => get("recording/photograph", { name })); // which says why
  return image;
}

function showDraft() {
  $("text").value = draft.caption;
  playback.load(draft).catch(() => note("This browser cannot play the recording."));
  playback.showWords(draft.words);
}

async function record() {
  nextHearing();
  dismiss();
  note("");
  enter("starting");
  playback.load({ sound: null, traces: [] });
  try {
    const take = startTake({ withVoice: hasMicrophone(), longest: folder.longest, onEnd: stop });
    stopTake = await during("Opening the microphone…", take);
    if (hasMicrophone() && draft.sound) $("text").value = "";
    enter("recording");
  } catch (error) {
    withoutMicrophone(error.message);
  }
}

function withoutMicrophone(why) {
  $("no-microphone-text").textContent = `${why} You can type the words instead.`;
  $("no-microphone").hidden = false;
  showDraft();
  enter("ready");
  $("text").focus();
}

function stop() {
  if (step !== "recording") return;
  draft.replaceTake(stopTake());
  showDraft();
  if (draft.sound) listen();
  else enter("ready");
}

async function listen() {
  enter("listening");
  try {
    const isLoaded = await during("Writing down the words…", draft.upload());
    const first = "Loading the speech models. The first time, they are downloaded…";
    await during(isLoaded ? "Writing down the words…" : first, timeWords());
  } catch (error) {
    fail(error, listen, "The recording is kept, and you can type its words. ");
  }
  enter("ready");
}

/** An empty caption is written from the speech. */
async function timeWords() {
  const [current, asked] = [nextHearing(), draft.caption];
  const heard = await draft.hear(asked);
  if (!current() || draft.caption !== asked) return;
  if (!asked.trim()) $("text").value = draft.caption = heard.caption;
  playback.showWords((draft.words = heard.words));
  const isBlind = heard.words.length && !draft.traces.length;
  note(heard.doubt || (isBlind ? "The pointer was never over the picture." : ""));
}

function correct() {
  Object.assign(draft, { caption: $("text").value, isChanged: true });
  enter(step);
  clearTimeout(typing);
  const isTimed = () => draft.sound && draft.caption.trim() && !$("text").disabled;
  const retime = () => isTimed() && timeWords().catch((error) => note(error.message));
  if (!isTimed()) playback.showWords((draft.words = []));
  typing = setTimeout(retime, TYPING_PAUSE);
}

async function save() {
  if ($("save").disabled) return;
  enter("saving");
  try {
    const { saved, next, note } = await during("Saving…", draft.save());
    folder.saved = saved;
    await open(next ?? draft.name, note || (next ? "" : allDone()));
  } catch (error) {
    enter("ready");
    if (error.status === CHANGED_ELSEWHERE) complain(error.message, overwrite, "Replace that");
    else fail(error, save, "It is not saved yet. ");
  }
}

async function overwrite() {
  draft.replaces = (await get("recording/narrative", { name: draft.name }))?.version ?? "";
  save();
}

const allDone = () => `Every photograph has a narrative. They are in ${folder.file}.`;

function move(by) {
  if (draft.isChanged && !confirm("This narrative is not saved. Leave it?")) return;
  open(folder.names[folder.names.indexOf(draft.name) + by]);
}

$("run").textContent = $("run").title = `Recording into ${folder.file}`;
$("record").onclick = () => (step === "recording" ? stop() : record());
$("text").oninput = correct;
$("save").onclick = save;
$("earlier").onclick = () => move(-1);
$("later").onclick = () => move(1);
$("ask-again").onclick = () => {
  if (step !== "ready") return;
  $("no-microphone").hidden = true;
  record();
};
addEventListener("beforeunload", (event) => {
  if (draft.isChanged || step === "recording") event.preventDefault();
});
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) save();
  // Once there is a take, a stray Space must not replace it.
  const starts = event.target === document.body && !draft.sound && !draft.traces.length;
  if (event.key !== " " || !(starts || step === "recording")) return;
  event.preventDefault();
  if (!event.repeat) $("record").click();
});

await open(draft.name, folder.next ? "" : allDone());
