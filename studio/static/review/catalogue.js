// The file behind the page, which other programs may change at any time.

import { $ } from "../page/dom.js";
import { complain } from "../page/messages.js";
import { get } from "../page/server.js";
import { counted, setText } from "./words.js";

const POLL = 1500; // milliseconds

const introduce = () =>
  get("review/state").catch((error) =>
    new Promise((retry) => complain(error.message, retry)).then(introduce),
  );

export let state = await introduce();
const listeners = [];

/** `listener(state, before)` is called after each look at the file. */
export const onState = (listener) => listeners.push(listener);

/** A row is { key, name, source, values, other, missing }, or null if it is no longer there. */
export const rowsOf = (keys) => get("review/rows", { keys });

export async function look() {
  const before = state;
  state = await get("review/state").catch(({ message }) => ({ ...before, problem: message }));
  show();
  for (const listener of listeners) listener(state, before);
}

function show() {
  const { name, drafts, edited, problem } = state;
  document.title = `${name} · tracecap review`;
  $("run").textContent = name;
  $("drafts-left").textContent = drafts ? `${counted(drafts, "draft")} left` : "No drafts left";
  $("reviewed").value = drafts ? edited / (drafts + edited) : 1;
  $("notice").hidden = !problem;
  setText($("notice"), problem ? `${problem} What you type is kept in this browser.` : "");
}

async function watch() {
  if (!document.hidden) await look();
  setTimeout(watch, POLL);
}

show();
setTimeout(watch, POLL);
addEventListener("focus", look); // back from the spreadsheet
