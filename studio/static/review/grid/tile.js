// One row of the catalogue, in the grid.

import { html } from "../../page/dom.js";
import { url } from "../../page/server.js";
import * as unsaved from "../unsaved.js";
import { setBadge } from "../words.js";
import { load } from "./thumbnails.js";

export class Tile {
  #picture = html("span", { class: "picture" });
  #text = html("span", { class: "text", dir: "auto" });
  #name = html("bdi");
  #badge = html("span", { class: "badge" });

  constructor(key) {
    const path = html("span", { class: "path" }, this.#name);
    const foot = html("span", { class: "foot" }, path, this.#badge);
    this.key = key;
    this.button = html("button", { class: "tile" }, this.#picture, this.#text, foot);
    this.item = html("li", {}, this.button);
  }

  /** `row` is null once it has been deleted from the file. */
  show(row) {
    const edit = unsaved.kept(this.key);
    this.#text.textContent = (edit ?? row)?.values.caption ?? "";
    this.#name.textContent = this.#name.title = (row ?? edit?.row)?.name ?? "";
    setBadge(this.#badge, edit ? "unsaved" : (row?.source ?? ""));
    if (!row) this.#picture.replaceChildren("Row deleted");
    else if (row.missing) this.#picture.replaceChildren("Photograph missing");
    else if (!this.#picture.firstElementChild) this.#load();
  }

  #load() {
    const image = html("img", { alt: "" });
    this.#picture.replaceChildren(image);
    load(image, url("review/photograph", { key: this.key, thumbnail: true }), () =>
      this.#picture.replaceChildren("Cannot be shown"),
    );
  }
}
