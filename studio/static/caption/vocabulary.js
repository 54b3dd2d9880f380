// What a trained run can name: the content words of its training captions, commonest first.

import { $ } from "../page/dom.js";
import { about } from "../page/server.js";

const LISTED = 40; // words

export function showVocabulary() {
  const words = about.vocabulary;
  if (!words) return;
  const count = words.length.toLocaleString("en");
  $("vocabulary").hidden = false;
  $("vocabulary-size").textContent = `This run has only ${count} words for things`;
  $("word-search").hidden = words.length <= LISTED;
  $("word-search").oninput = () => list(words);
  list(words);
}

function list(words) {
  const wanted = $("word-search").value.trim().toLowerCase();
  const found = words.filter((word) => word.startsWith(wanted));
  found.sort((a, b) => (b === wanted) - (a === wanted));
  const more = found.length - LISTED;
  const rest = more > 0 ? `, and ${more.toLocaleString("en")} more` : "";
  $("word-list").textContent = found.length
    ? found.slice(0, LISTED).join(", ") + rest
    : `It does not know “${wanted}”.`;
}
