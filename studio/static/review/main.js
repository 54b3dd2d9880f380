// The grid or one photograph, the way from one to the next, and the keys.
// The address holds the search, the filter and the open row, so Back and a reload work.

import { $ } from "../page/dom.js";
import { modelReady } from "../page/loading.js";
import { onState } from "./catalogue.js";
import * as editor from "./editor/editor.js";
import { keys, list, onFind, want, wanted } from "./grid/finding.js";
import { focusTile, onTile } from "./grid/grid.js";
import "./grid/meaning.js";
import "./overwritten.js";
import { figure } from "./words.js";

const HAS_KEYBOARD = matchMedia("(hover: hover)").matches;

let opened = null; // the key of the open row
let place = 0; // of that row among `keys`, or of the last one that was there

function address() {
  const parts = Object.entries({ ...wanted, open: opened });
  return `#${new URLSearchParams(parts.filter(([, value]) => value))}`;
}

async function open(key) {
  const [fromGrid, listed] = [!opened, keys.includes(key)];
  [opened, place] = [key, listed ? keys.indexOf(key) : place];
  if (location.hash !== address()) {
    if (fromGrid) history.pushState("from the grid", "", address());
    else history.replaceState(history.state, "", address());
  }
  [$("browser").inert, $("editor").hidden] = [true, false];
  $("editor").scrollTop = $("fields").scrollTop = 0;
  $("place").textContent = listed ? `${figure(place + 1)} of ${figure(keys.length)}` : "";
  $("previous").disabled = listed ? place === 0 : keys.length === 0;
  $("next").disabled = listed ? place === keys.length - 1 : keys.length === 0;
  const typing = fromGrid || document.activeElement.matches("textarea, input");
  if (typing || document.activeElement.matches("body, :disabled"))
    $(typing && HAS_KEYBOARD ? "text" : "editor").focus({ preventScroll: true });
  await editor.open(key, keys[place + 1]);
}

async function showGrid() {
  const last = opened;
  opened = null;
  editor.close();
  history.replaceState(null, "", address());
  [$("browser").inert, $("editor").hidden] = [false, true];
  await list();
  if (last && !opened && !$("finding").contains(document.activeElement))
    focusTile(keys.includes(last) ? keys.indexOf(last) : place);
}

const backToGrid = () => (history.state ? history.back() : showGrid());
const neighbour = (step) =>
  keys[keys.includes(opened) ? place + step : Math.min(place, keys.length - 1)];

/** Goes on with `then` once `finish` allows it, unless the person has gone elsewhere by then. */
async function after(finish, then) {
  const from = opened;
  if ((await finish()) && opened === from) then();
}

const move = (step) => neighbour(step) && after(editor.leave, () => open(neighbour(step)));
const onward = () =>
  after(editor.approve, () => (neighbour(1) ? open(neighbour(1)) : backToGrid()));

async function takeBack(way) {
  const key = await editor.takeBack(way);
  if (key) open(key);
}

async function followAddress() {
  const asked = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  await editor.leave(); // if it cannot be saved, it is under Unsaved
  want(asked);
  if (!asked.open) return showGrid();
  await list();
  open(asked.open);
}

onTile(open);
onFind(() => history.replaceState(null, "", address()));
onState((now, before) => {
  const changed = now.version !== before.version || now.problem !== before.problem;
  const indexed = now.meaning.stage === "ready" && before.meaning.stage !== "ready";
  if (opened && changed) editor.reread();
  if (opened && before.problem && !now.problem && !editor.hasRow()) open(opened);
  if (!opened && (changed || (indexed && wanted.search))) list();
});

$("close").onclick = () => after(editor.leave, backToGrid);
$("previous").onclick = () => move(-1);
$("next").onclick = () => move(1);
$("onward").onclick = ({ detail }) => detail < 2 && onward(); // a double click accepts one draft
for (const way of ["undo", "redo"]) $(way).onclick = () => takeBack(way);

/** A field keeps the keys that it has a use for. */
function actionOf({ key, ctrlKey, metaKey, shiftKey, altKey, repeat, target }) {
  const [command, inField] = [ctrlKey || metaKey, target.matches("textarea, input")];
  const once = (action) => (repeat ? () => {} : action); // a held key must not accept unseen drafts
  if (altKey) return null;
  if (command && key.toLowerCase() === "z") {
    const typing = opened ? editor.hasTyped() : inField;
    return typing ? null : once(() => takeBack(shiftKey ? "redo" : "undo"));
  }
  if (!opened) return key === "/" && !inField ? () => $("query").focus() : null;
  if (key === "Enter" && repeat) return () => {};
  if (command) return { Enter: onward, s: once(editor.approve) }[key];
  const arrows = inField ? {} : { ArrowRight: () => move(1), ArrowLeft: () => move(-1) };
  return {
    ...arrows,
    PageDown: () => move(1),
    PageUp: () => move(-1),
    Escape: once($("close").onclick),
  }[key];
}

addEventListener("keydown", (event) => {
  const action = !event.isComposing && actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});

addEventListener("popstate", followAddress);
followAddress();
modelReady();
