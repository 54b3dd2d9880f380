// The slider for τ. It counts eighths of the run's τ, so that the run's own is one of its stops.

import { $ } from "../page/dom.js";
import { recall, remember } from "../page/memory.js";
import { about } from "../page/server.js";

const RANGE = [4, 24]; // eighths. Below this, most captions name things that were not drawn.
const SAFE = [5, 16];

const eighths = (count) => (count * Math.round(1000 * about.tau)) / 8000;

/** Undefined for a pretrained model, which has no τ. */
export const tau = () => about.tau && Math.max(1, Math.round(1000 * $("tau").valueAsNumber)) / 1000;

export function onPace(changed) {
  $("pace").hidden = !about.tau;
  if (!about.tau) return;
  const [min, max] = RANGE.map(eighths);
  const name = `tau ${about.tau}`;
  Object.assign($("tau"), { min, max, step: eighths(1), value: recall(name, eighths(8)) });
  $("tau").oninput = () => {
    remember(name, $("tau").valueAsNumber);
    show();
    changed();
  };
  show();
}

function show() {
  const count = Math.round($("tau").valueAsNumber / eighths(1));
  $("tau-text").textContent = `τ = ${tau().toFixed(about.tau < 0.08 ? 3 : 2)} s`;
  $("tau-warning").hidden = SAFE[0] <= count && count <= SAFE[1];
  $("tau-warning").textContent =
    `This is far from the τ of ${about.tau} s that the run was trained with. ` +
    "It may name things that you did not draw, or leave some out.";
}
