// A picture that the server knows: an upload, a sample, or an image of the store.

import { html } from "../page/dom.js";
import { modelLost, modelReady } from "../page/loading.js";
import { during } from "../page/messages.js";
import { about, get, post, stream, url } from "../page/server.js";

const [GONE, TOO_LARGE, NO_IMAGE, NOT_LOADED] = [410, 413, 415, 503];

const files = new Map(); // of the uploads, by key. A reload empties it.

/** An error that only choosing a file can mend. */
const badFile = (message) => Object.assign(new Error(message), { badFile: true });

export class Picture {
  #boxes = null;

  /** `entry` is all that is needed to open it again: { key, id, name, title, stored, sketch }.
   *  `key` names it to the server. `image` is null where the store has no photograph. */
  constructor(entry, image) {
    Object.assign(this, entry, { entry, image });
  }

  static async upload(file) {
    if (about.noUploads) throw new Error(about.noUploads);
    if (file.size > about.upload.bytes) throw badFile(about.upload.tooLarge);
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw badFile("It is a folder, or cannot be read.");
      });
    const { picture: key } = await post("picture", file).catch((error) => {
      throw [TOO_LARGE, NO_IMAGE].includes(error.status) ? badFile(error.message) : error;
    });
    files.set(key, file);
    const id = file.name.replace(/(.)\.[^.]*$/, "$1");
    return Picture.open({ key, id, name: file.name, title: file.name });
  }

  static async open(entry) {
    if (entry.sketch) return new Picture(entry, null);
    const image = await held(entry.key, () => loaded(entry.key)).catch((error) => {
      // A photograph that has been damaged since extraction still has its regions.
      if (entry.stored && error.status) return null;
      throw error;
    });
    return new Picture(entry, image);
  }

  /** A run's slow step, asked for once. */
  boxes() {
    this.#boxes ??= during(
      "Finding regions…",
      held(this.key, () => get("regions", { picture: this.key })),
    )
      .then((reply) => reply.boxes)
      .catch((error) => {
        this.#boxes = null;
        throw error;
      });
    return this.#boxes;
  }

  /** A narrative of `caption`, with a predicted trace. */
  locate(caption) {
    return held(this.key, () => post("locate", JSON.stringify({ picture: this.key, caption })));
  }

  /** A run's caption comes whole. A pretrained model's goes to `onGrowth` as it is written. */
  async caption(traces, tau, onGrowth, signal) {
    const body = JSON.stringify({ picture: this.key, traces, tau });
    if (!about.pretrained) return held(this.key, () => post("caption", body));
    await modelReady();
    try {
      return await held(this.key, () => stream("caption/stream", body, onGrowth, signal));
    } catch (error) {
      if (error.status !== NOT_LOADED) throw error;
      modelLost();
      return this.caption(traces, tau, onGrowth, signal);
    }
  }
}

/** The server forgets uploads when its cache fills, or when it restarts. */
async function held(key, request) {
  try {
    return await request();
  } catch (error) {
    if (error.status !== GONE) throw error;
    if (!files.has(key)) throw badFile(`${error.message} Its drawing is kept.`);
    await during("Reading the photograph…", post("picture", files.get(key)));
    return request();
  }
}

async function loaded(key) {
  const image = html("img", { src: url("picture", { picture: key }), alt: "The photograph" });
  await new Promise((settle) => (image.onload = image.onerror = settle));
  if (image.naturalWidth) return image;
  await get("picture", { picture: key }); // an image does not say why it failed, and this does
  throw new Error("It could not be shown.");
}
