// One photograph's narrative until it is saved. The page keeps all of it, so that it outlasts the
// server.

import { get, post, url } from "../page/server.js";

const FORGOTTEN = 410;

export class Draft {
  sound = null;
  traces = [];
  caption = "";
  words = [];
  /** The version of the saved narrative, if there is one. */
  replaces = "";
  isChanged = false;
  #take = null;

  constructor(name) {
    this.name = name;
  }

  static async open(name) {
    const draft = new Draft(name);
    const saved = await get("recording/narrative", { name });
    if (!saved) return draft;
    const { caption, words, traces, version } = saved;
    Object.assign(draft, { caption, words, traces, replaces: version });
    const voice = saved.hasVoice && (await fetch(url("recording/voice", { name })));
    draft.lacksVoice = voice && !voice.ok;
    if (voice.ok) draft.sound = await voice.blob();
    return draft;
  }

  /** Words that were typed stay, and those of an earlier voice go with it. */
  replaceTake({ sound, traces }) {
    const caption = sound && this.sound ? "" : this.caption;
    Object.assign(this, { sound, traces, caption, words: [], isChanged: true, lacksVoice: false });
    this.#take = null;
  }

  /** The words that are heard, or the times of `caption`. */
  hear(caption) {
    return this.#send("words", { caption });
  }

  save() {
    const { name, caption, traces, replaces } = this;
    return this.#send("narrative", { name, caption, traces, replaces });
  }

  /** Resolves to whether the speech models are loaded. */
  async upload() {
    const sound = this.sound;
    const { take, ready } = await post("recording/take", sound);
    if (sound === this.sound) this.#take = take;
    return ready;
  }

  async #send(route, fields) {
    const send = () => post(`recording/${route}`, JSON.stringify({ ...fields, take: this.#take }));
    if (this.sound && !this.#take) await this.upload();
    return send().catch((error) => {
      if (error.status !== FORGOTTEN) throw error;
      return this.upload().then(send);
    });
  }
}
