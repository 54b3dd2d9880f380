// A pretrained model on its way: the download, the loading, and a failure of either.

import { $ } from "./dom.js";
import { about, get, post } from "./server.js";

const POLL = 300; // milliseconds

let watching = about.pretrained ? null : Promise.resolve();

/** Resolves once the model can caption, however many tries that takes. */
export const modelReady = () => (watching ??= watch());

/** For a studio that has been started again under the open page. */
export function modelLost() {
  watching = null;
}

async function watch() {
  for (let ask = get; ;) {
    const state = await ask("model").catch(({ message }) => ({ stage: "failed", error: message }));
    show(state);
    if (state.stage === "ready") return;
    const failed = state.stage === "failed";
    await new Promise((go) => (failed ? ($("model-retry").onclick = go) : setTimeout(go, POLL)));
    ask = failed ? post : get;
  }
}

function show({ stage, done, total, error }) {
  const [failed, downloading] = [stage === "failed", stage === "downloading"];
  $("model").hidden = stage === "ready";
  $("model").classList.toggle("failed", failed);
  $("model-retry").hidden = !failed;
  $("model-bar").hidden = failed;
  if (downloading) $("model-bar").value = done / total;
  else $("model-bar").removeAttribute("value");
  $("model-bytes").textContent = downloading ? `${size(done)} of ${size(total)}` : "";
  const doing = downloading ? "Downloading the model, this once." : "Loading the model.";
  const text = failed ? error : `${doing} You can draw meanwhile.`;
  if ($("model-text").textContent !== text) $("model-text").textContent = text; // it is read aloud
}

const size = (bytes) =>
  bytes < 1e9 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;
