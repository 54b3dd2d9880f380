// Which picture is open, and in which view.

import { $ } from "./dom.js";
import * as draw from "./draw.js";
import { onPhotograph } from "./files.js";
import { markChosen, startGallery } from "./gallery.js";
import { complain, dismiss, during } from "./messages.js";
import { Picture, storedKey } from "./picture.js";
import * as replay from "./replay.js";
import { about, turns } from "./server.js";
import { showPicture } from "./stage.js";

const VIEWS = { draw, replay };

const nextTurn = turns();
let view = "draw";
let picture = null;

function switchTo(name) {
  VIEWS[view].leave();
  view = name;
  for (const part of document.querySelectorAll("[data-view]"))
    part.hidden = part.dataset.view !== view;
  for (const each in VIEWS) $(`to-${each}`).ariaPressed = each === view;
  dismiss();
  VIEWS[view].enter(picture);
}

/** A picture that fails to open leaves the one before, and its drawing, as they were. */
async function open(name, opening) {
  const current = nextTurn();
  try {
    const opened = await during("Reading the photograph…", opening);
    if (!current()) return;
    showPicture((picture = opened));
    markChosen(picture.key);
    switchTo(picture.file ? "draw" : view);
    $("stage").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (current()) complain(`${name} was not opened. ${error.message}`);
  }
}

/** Picking the open picture again keeps its drawing. */
const openStored = (image) =>
  open(image.id, picture?.key === storedKey(image.id) ? picture : Picture.stored(image));

$("run").textContent = `${about.run} · ${about.preset}`;
$("notice").textContent = about.noUploads;
$("notice").hidden = !about.noUploads;
$("open").disabled = $("welcome").hidden = Boolean(about.noUploads);
$("views").hidden = !about.splits;
if (!about.readsTrace) $("to-draw").textContent = "Caption";
for (const each in VIEWS) $(`to-${each}`).onclick = () => switchTo(each);
onPhotograph((file) => open(file.name, Picture.upload(file)));
switchTo(view);

if (about.splits) {
  const untouched = nextTurn();
  const [first] = await startGallery(openStored);
  if (first && untouched()) openStored(first);
}
