// A picture that the server knows: an upload, or an image of the store.

import { html } from "./dom.js";
import { during } from "./messages.js";
import { about, get, post, url } from "./server.js";

const GONE = 410;

export class Picture {
  #boxes = null;

  constructor(fields) {
    // `key` names it to the server. `image` is null where the store has no photograph.
    Object.assign(this, { file: null, image: null }, fields);
  }

  static async upload(file) {
    if (about.noUploads) throw new Error(about.noUploads);
    if (file.size > about.upload.bytes) throw new Error(about.upload.tooLarge);
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw new Error("It is a folder, or cannot be read.");
      });
    const { picture: key } = await post("picture", file);
    const id = file.name.replace(/(.)\.[^.]*$/, "$1");
    return new Picture({ key, id, name: file.name, file, image: await loaded(key) });
  }

  static async stored({ id, split, sketch }) {
    const key = storedKey(id);
    // A photograph that has been damaged since extraction still has its regions.
    const image = sketch ? null : await loaded(key).catch(() => null);
    return new Picture({ key, id, name: split ? `${id} · ${split}` : id, image });
  }

  /** The slow step, asked for once. */
  boxes() {
    this.#boxes ??= during(
      "Finding regions…",
      this.#held(() => get("regions", { picture: this.key })),
    )
      .then((reply) => reply.boxes)
      .catch((error) => {
        this.#boxes = null;
        throw error;
      });
    return this.#boxes;
  }

  caption(traces, tau) {
    return this.#held(() => post("caption", JSON.stringify({ picture: this.key, traces, tau })));
  }

  /** The server forgets uploads when its cache fills, or when it restarts. */
  async #held(request) {
    try {
      return await request();
    } catch (error) {
      if (error.status !== GONE) throw error;
      return during("Finding regions…", post("picture", this.file).then(request));
    }
  }
}

export const storedKey = (id) => `store:${id}`;

function loaded(key) {
  const image = html("img", { src: url("picture", { picture: key }), alt: "The photograph" });
  return new Promise((resolve, reject) => {
    image.onload = () => resolve(image);
    image.onerror = () => reject(new Error("It could not be shown. Open it again."));
  });
}
