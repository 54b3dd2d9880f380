// Problems and progress.

import { $ } from "./dom.js";

export function complain(message, retry, label = "Retry") {
  $("problem").hidden = !message;
  $("problem-text").textContent = message;
  $("retry").textContent = label;
  $("retry").onclick = () => {
    dismiss();
    retry();
  };
}

/** Say what went wrong, and offer what may mend it. */
export function fail(error, retry, preface = "") {
  const message = preface + error.message;
  if (error.badFile) complain(message, () => $("file").click(), "Choose a file");
  else complain(message, retry);
}

export const dismiss = () => complain("");
$("dismiss").onclick = dismiss;

let waiting = null;

/** Show `text` and the seconds gone until `promise` settles, or later work takes the place. */
export async function during(text, promise) {
  endProgress();
  const began = performance.now();
  const tick = () => {
    const seconds = Math.floor((performance.now() - began) / 1000);
    $("progress-time").textContent = seconds ? `${seconds} s` : "";
  };
  const mine = (waiting = setInterval(tick, 250));
  tick();
  $("progress-text").textContent = text;
  $("progress").hidden = false;
  try {
    return await promise;
  } finally {
    if (waiting === mine) endProgress();
  }
}

function endProgress() {
  clearInterval(waiting);
  $("progress").hidden = true;
}
