// The saves of this tab, to undo and to redo. A step is the edit that takes a save back.

import { $ } from "../page/dom.js";
import { recall, remember } from "../page/memory.js";
import { state } from "./catalogue.js";

const DEPTH = 500;
const OPPOSITE = { undo: "redo", redo: "undo" };

const NAME = `saves ${state.id}`;
const steps = recall(NAME, { undo: [], redo: [] });

export const lastStep = (way) => steps[way].at(-1);

/** `way` is "undo" or "redo" if the save was one of those. */
export function record({ before, row, outcome }, way) {
  if (way) steps[way].pop();
  if (outcome === "saved") {
    const stack = steps[OPPOSITE[way] ?? "undo"];
    stack.push({ key: row.key, base: row.values, values: before.values, source: before.source });
    stack.splice(0, stack.length - DEPTH);
    if (!way) steps.redo = [];
  }
  remember(NAME, steps);
  show();
}

function show() {
  $("undo").disabled = !steps.undo.length;
  $("redo").hidden = !steps.redo.length;
}

show();
