// Search by meaning, which comes once the photographs have been indexed. Words do not wait for it.

import { $ } from "../../page/dom.js";
import { post } from "../../page/server.js";
import { look, onState, state } from "../catalogue.js";
import { figure, setText } from "../words.js";

const MEANWHILE = "Words are found meanwhile.";
const TEXTS = {
  loading: `Loading the model that searches the pictures. ${MEANWHILE}`,
  downloading: `Downloading the model that searches the pictures, this once. ${MEANWHILE}`,
  indexing: `Indexing the pictures, to search by what they show. ${MEANWHILE}`,
  failed: "Only words are searched.",
};

function show({ meaning: { stage, done, total, error } }) {
  $("meaning").hidden = !(stage in TEXTS);
  $("meaning-bar").hidden = stage === "failed";
  $("meaning-retry").hidden = stage !== "failed";
  setText($("meaning-text"), [TEXTS[stage], error].filter(Boolean).join(" "));
  const megabytes = (bytes) => figure(Math.round(bytes / 1e6));
  const count =
    stage === "downloading"
      ? () => `${megabytes(done)} of ${megabytes(total)} MB`
      : () => `${figure(done)} of ${figure(total)}`;
  $("meaning-count").textContent = total ? count() : "";
  if (total) $("meaning-bar").value = done / total;
  else $("meaning-bar").removeAttribute("value");
}

const start = () => post("review/meaning").then(look, look);

show(state);
onState(show);
$("meaning-retry").onclick = start;
