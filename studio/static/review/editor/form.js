// The open row's fields.

import { $, html } from "../../page/dom.js";
import { setBadge } from "../words.js";
import { showRegions, showSentences } from "./circling.js";
import { hideConflict } from "./conflict.js";
import { showKeywords } from "./keywords.js";
import { addressOf } from "./photograph.js";

/** `onChange` is called after each change that the person makes to `edit`. */
export function showForm(edit, onChange) {
  function changed() {
    edit.keep();
    refresh(edit);
    onChange();
  }

  $("text").oninput = () => {
    edit.write($("text").value);
    changed();
  };
  $("name").textContent = $("name").title = edit.row.name;
  showKeywords(edit, changed);
  showRegions(edit, changed);
  showRecord(edit.row);
  hideConflict();
  refresh(edit);
  setBusy(false);
}

/** Until the next row is there, nothing typed may land in the last one. */
export function lockForm() {
  showRegions(null);
  hideConflict();
  setBusy(true);
}

function setBusy(busy) {
  $("editor").ariaBusy = $("text").readOnly = $("keyword").readOnly = $("chips").inert = busy;
  if (busy) $("keyword").onkeydown = null;
  if (busy) $("save").disabled = $("discard").disabled = true;
}

function refresh({ caption, changed, row }) {
  setCaption(caption);
  showSentences();
  setBadge($("source"), changed ? "unsaved" : row.source);
  $("save").disabled = $("discard").disabled = !changed;
  const unchanged = row.source === "model" ? "Accept and next" : "Next";
  $("onward-text").textContent = changed ? "Save and next" : unchanged;
  $("onward").firstElementChild.toggleAttribute("hidden", !changed && row.source !== "model");
}

/** A sentence that arrives at the end must not take the caret from one who is typing. */
function setCaption(caption) {
  const { value, selectionStart, selectionEnd } = $("text");
  if (value === caption) return;
  $("text").value = caption;
  if (value && caption.startsWith(value)) $("text").setSelectionRange(selectionStart, selectionEnd);
}

function showRecord({ key, name, other, missing }) {
  const file = missing ? name : html("a", { href: addressOf(key), target: "_blank" }, name);
  const cells = [["Photograph", file], ...other.filter(([, value]) => value.trim())];
  $("record").replaceChildren(
    ...cells.flatMap(([column, value]) => [html("dt", {}, column), html("dd", {}, value)]),
  );
}
