// Which picture is open, and in which view.

import { showVocabulary } from "./caption/vocabulary.js";
import { markChosen, startGallery } from "./choosing/gallery.js";
import { Picture } from "./choosing/picture.js";
import { samples, shelve, showShelf } from "./choosing/shelf.js";
import * as draw from "./drawing/view.js";
import * as locate from "./locating/view.js";
import { $ } from "./page/dom.js";
import { onPhotograph } from "./page/files.js";
import { modelReady } from "./page/loading.js";
import { recall, remember } from "./page/memory.js";
import { dismiss, during, fail } from "./page/messages.js";
import { about, turns } from "./page/server.js";
import * as replay from "./replay/view.js";
import { showPicture } from "./stage/stage.js";

const VIEWS = { draw, locate, replay };

const nextTurn = turns();
let view = "draw";
let picture = null;

function switchTo(name) {
  VIEWS[view].leave();
  view = name;
  for (const part of document.querySelectorAll("[data-view]"))
    part.hidden = part.dataset.view !== view;
  $("to-draw").ariaPressed = view !== "replay";
  $("to-replay").ariaPressed = view === "replay";
  dismiss();
  VIEWS[view].enter(picture);
}

/** A picture that fails to open leaves the one before, and its drawing, as they were. */
async function open(name, opening) {
  const current = nextTurn();
  try {
    const opened = await during("Reading the photograph…", opening());
    if (!current()) return;
    showPicture((picture = opened));
    remember("open", picture.entry);
    markChosen(picture.key);
    switchTo(picture.stored || view === "locate" ? view : "draw");
    $("easel").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (current()) fail(error, () => open(name, opening), `${name} was not opened. `);
  }
}

const pick = (entry) =>
  open(entry.title, () => (picture?.key === entry.key ? picture : Picture.open(entry)));

async function upload(file) {
  const uploaded = await Picture.upload(file);
  shelve(uploaded.entry);
  showShelf(pick);
  return uploaded;
}

$("run").textContent = [about.run, about.preset].filter(Boolean).join(" · ");
$("notice").textContent = about.noUploads;
$("notice").hidden = !about.noUploads;
$("open").disabled = $("welcome").hidden = Boolean(about.noUploads);
$("views").hidden = !about.splits;
if (!about.readsTrace) $("to-draw").textContent = "Caption";
for (const each in VIEWS) $(`to-${each}`).onclick = () => switchTo(each);
$("from-locate").onclick = () => switchTo("draw");
onPhotograph((file) => open(file.name, () => upload(file)));
showVocabulary();
showShelf(pick);
switchTo(view);
modelReady();

const untouched = nextTurn();
const [first] = about.splits ? await startGallery(pick) : samples;
const last = recall("open");
if (untouched()) {
  // A studio that has been started again no longer holds the last upload.
  const again = last && (await Picture.open(last).catch(() => null));
  if (untouched() && (again || first))
    open((again ?? first).title, () => again ?? Picture.open(first));
}
