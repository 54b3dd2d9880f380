// The open photograph, or why there is none.

import { $, html } from "../../page/dom.js";
import { get, turns, url } from "../../page/server.js";

const nextTurn = turns();

export const addressOf = (key) => url("review/photograph", { key });

/** The one that comes next is fetched once this one is there. */
export async function showPhotograph(key, next) {
  const current = nextTurn();
  const image = html("img", { src: addressOf(key), alt: "The photograph" });
  $("frame").hidden = $("absent").hidden = true; // never one photograph beside another's caption
  await new Promise((settle) => (image.onload = image.onerror = settle));
  const problem = image.naturalWidth ? "" : await whyNot(key);
  if (!current()) return;
  $("absent").textContent = problem;
  [$("absent").hidden, $("frame").hidden] = [!problem, Boolean(problem)];
  if (!problem) $("stage").style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
  $("ground").replaceChildren(image);
  if (next) html("img", { src: addressOf(next) });
}

/** An image does not say why it failed, and a request does. */
const whyNot = (key) => get("review/photograph", { key }).catch(({ message }) => message);
