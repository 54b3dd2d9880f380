// Opening a row, saving it, and taking a save back.

import { $ } from "../../page/dom.js";
import { complain, dismiss, fail } from "../../page/messages.js";
import { post, turns } from "../../page/server.js";
import { look, rowsOf } from "../catalogue.js";
import { lastStep, record } from "../history.js";
import * as unsaved from "../unsaved.js";
import { say } from "../words.js";
import { hideConflict, showConflict } from "./conflict.js";
import { Edit, readyForMore, same } from "./edit.js";
import { lockForm, showForm } from "./form.js";
import { showPhotograph } from "./photograph.js";

const DELETED = 410;
const KEPT = "What you typed is kept in this browser.";

const nextTurn = turns();
let edit = null; // null in the grid, and while a row is on its way
let refused = false; // the last save of `edit` failed, and the person has been told
let typed = false; // since the row was opened or saved
let saving = false;

export const hasRow = () => Boolean(edit);
export const hasTyped = () => typed || Boolean(edit?.changed);

export async function open(key, next) {
  const current = close();
  showPhotograph(key, next);
  const kept = unsaved.kept(key);
  try {
    const [row] = await rowsOf([key]).catch((error) => (kept ? [null] : Promise.reject(error)));
    if (!current()) return;
    if (!(row || kept)) return showNoRow();
    show(new Edit({ ...kept, row: row ?? kept.row }));
  } catch (error) {
    if (current()) fail(error, () => open(key, next));
  }
}

export function close() {
  if (edit?.changed && !saving) say(`${edit.row.name} is not saved. It is kept under Unsaved.`);
  [edit, refused] = [null, false];
  lockForm();
  dismiss();
  return nextTurn();
}

/** After the file has changed. What is being typed stays, and is merged when it is saved. */
export async function reread() {
  if (!edit || saving) return;
  const [current, shown] = [nextTurn(), edit];
  const [row] = await rowsOf([edit.row.key]).catch(() => []);
  if (!(row && current() && shown === edit) || edit.changed || same(row, edit.row)) return;
  show(edit.followedBy(row));
  say("This row was changed elsewhere.");
}

/** Whether the row may be left. One that cannot be saved holds the person back only once. */
export const leave = async () => !saving && (!edit?.changed || refused || save());

/** Saves what has changed, or accepts a draft as it is. Whether there is no more to do here. */
export async function approve() {
  if (!edit) return !saving && $("editor").classList.contains("rowless");
  return edit.changed || edit.row.source === "model" ? save() : !saving;
}

export async function save({ putBack = false } = {}) {
  if (!edit || saving) return false;
  const [mine, { row, base, values }] = [edit, edit];
  try {
    const reply = await send({ key: row.key, base, values, putBack });
    if (reply.outcome === "conflict") return choose(mine, reply.row);
    say(`${same(base, values) ? "Accepted" : "Saved"} ${row.name}`);
    return settle(mine, values, reply.row);
  } catch (error) {
    const message = `${row.name} was not saved. ${error.message} ${KEPT}`;
    const again = (how) => () => edit === mine && save(how);
    if (error.status === DELETED) complain(message, again({ putBack: true }), "Put the row back");
    else complain(message, again());
    refused = edit === mine;
    return false;
  }
}

/** `way` is "undo" or "redo". Resolves to the key of the row that is to be shown, if any. */
export async function takeBack(way) {
  const step = lastStep(way);
  if (!step || saving) return null;
  if (edit?.changed || unsaved.kept(step.key)) {
    say("Save or discard the unsaved changes first.");
    return edit?.changed ? null : step.key;
  }
  try {
    const { outcome, row } = await send(step, way);
    if (outcome === "conflict") new Edit({ ...step, row }).keep();
    const done = `${way === "undo" ? "Undid" : "Redid"} the save of ${row.name}`;
    say(outcome === "conflict" ? "It has changed since. Save, to compare the two." : done);
    return row.key;
  } catch (error) {
    if (error.status === DELETED) record({}, way);
    fail(error, () => $(way).click(), "Nothing was changed. ");
    return null;
  }
}

async function send(request, way) {
  nextTurn();
  dismiss();
  saving = $("actions").ariaBusy = true;
  try {
    const reply = await post("review/edit", JSON.stringify(request));
    record(reply, way);
    return reply;
  } finally {
    saving = $("actions").ariaBusy = false;
    look();
  }
}

/** What was typed while `sent` was on its way is a new edit, which began from it. */
function settle(mine, sent, row) {
  const finished = same(mine.values, sent);
  Object.assign(mine, { base: sent, row });
  mine.keep();
  if (edit === mine) show(finished ? mine.followedBy(row) : mine);
  return finished;
}

function choose(mine, row) {
  if (edit !== mine) {
    say(`${row.name} was changed elsewhere too. It is under Unsaved.`);
    return false;
  }
  const theirs = row.values.caption;
  const chosen = (captionOf, then) => () => {
    mine.base = { ...mine.base, caption: theirs };
    mine.row = row;
    mine.write(captionOf(mine.caption));
    mine.keep();
    show(mine.changed ? mine : mine.followedBy(row));
    $("text").focus();
    if (mine.changed) then?.();
  };
  $("keep-mine").onclick = chosen((caption) => caption, save);
  $("keep-theirs").onclick = chosen(() => theirs, save);
  $("keep-both").onclick = chosen((caption) => readyForMore(theirs) + caption);
  showConflict(mine.caption, theirs);
  $("conflict").focus();
  refused = true;
  return false;
}

function show(shown) {
  [edit, refused, typed] = [shown, false, false];
  $("editor").classList.remove("rowless");
  showForm(edit, () => {
    [refused, typed] = [false, true];
    hideConflict();
  });
}

function showNoRow() {
  [$("name").textContent, $("onward-text").textContent] = ["", "Next"];
  $("editor").classList.add("rowless");
}

$("save").onclick = () => save();
$("discard").onclick = () => {
  const { row } = edit;
  unsaved.drop(row.key);
  dismiss();
  show(new Edit({ row }));
  $("editor").focus({ preventScroll: true });
  reread();
};
