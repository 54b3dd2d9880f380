// One picture's strokes, and the way back through them.

import { recall, remember } from "../page/memory.js";

export class Drawing {
  #name;

  constructor(key) {
    this.#name = `drawing ${key}`;
    // `cleared` has the strokes that each Clear took away.
    Object.assign(this, recall(this.#name, { strokes: [], cleared: [] }));
  }

  get canUndo() {
    return this.strokes.length + this.cleared.length > 0;
  }

  add(stroke) {
    this.#keep([...this.strokes, stroke], this.cleared);
  }

  clear() {
    this.#keep([], [...this.cleared, this.strokes]);
  }

  undo() {
    if (this.strokes.length) this.#keep(this.strokes.slice(0, -1), this.cleared);
    else this.#keep(this.cleared.at(-1), this.cleared.slice(0, -1));
  }

  #keep(strokes, cleared) {
    Object.assign(this, { strokes, cleared });
    remember(this.#name, { strokes, cleared });
  }
}
