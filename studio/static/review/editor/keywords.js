// The keywords: a chip for each, and a field that suggests the catalogue's own.

import { $, html, svg } from "../../page/dom.js";
import { get, turns } from "../../page/server.js";
import { keywordsIn } from "./edit.js";

const SUGGESTED = "insertReplacementText";

const field = $("keyword");
const nextTurn = turns();
let terms = [];

export const remover = (label) =>
  html(
    "button",
    { class: "quiet", "aria-label": label },
    svg("svg", {}, svg("use", { href: "#i-clear" })),
  );

/** `changed` is called after each change to `edit`. */
export function showKeywords(edit, changed) {
  function chip(keyword) {
    const button = remover(`Remove ${keyword}`);
    button.onclick = ({ pointerType }) => {
      update(() => (edit.keywords = edit.keywords.filter((each) => each !== keyword)));
      if (pointerType !== "touch") field.focus(); // a phone would bring up its keyboard
    };
    return html("li", {}, html("span", { dir: "auto" }, keyword), button);
  }

  function draw() {
    $("chips").replaceChildren(...edit.keywords.map(chip));
    if (field.value !== edit.typed) field.value = edit.typed;
  }

  function update(change) {
    change();
    draw();
    changed();
  }

  function take(keywords) {
    edit.addKeywords(keywords);
    edit.typed = "";
  }

  field.oninput = ({ inputType = SUGGESTED }) => {
    const text = field.value;
    const ended = /[,;]\s*$/.test(text) && !/^\s*"[^"]*$/.test(text);
    if (inputType === SUGGESTED && terms.includes(text)) update(() => take([text]));
    else update(() => (ended ? take(keywordsIn(text)) : (edit.typed = text)));
    suggest(edit.typed.trim());
  };
  field.onkeydown = ({ key, repeat, isComposing }) => {
    if (key === "Enter" && !isComposing) update(() => take(keywordsIn(field.value)));
    if (key === "Backspace" && !field.value && !repeat) update(() => edit.keywords.pop());
  };
  draw();
}

async function suggest(start) {
  const current = nextTurn();
  const found = start ? await get("review/keywords", { start }).catch(() => []) : [];
  if (!current()) return;
  terms = found;
  $("terms").replaceChildren(...terms.map((value) => html("option", { value })));
}
