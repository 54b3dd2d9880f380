// The play button, the time slider and the clock. Times are in milliseconds.

import { $ } from "../page/dom.js";

export class Player {
  time = 0;
  length = 0;
  #frame = null;

  /** `onMove` is called when a person sets it going, or drags it. */
  constructor(onTime, onMove) {
    Object.assign(this, { onTime, onMove });
    $("play").onclick = () => (this.#frame ? this.#pause() : this.#play());
    $("time").oninput = () => {
      this.#pause();
      this.#seek($("time").valueAsNumber);
      onMove();
    };
  }

  get playing() {
    return this.#frame !== null;
  }

  /** Stand at the end, where the whole trace shows. */
  reset(length) {
    this.#pause();
    $("time").max = this.length = length;
    $("play").disabled = $("time").disabled = length === 0;
    this.#seek(length);
  }

  #play() {
    const zero = performance.now() - (this.time < this.length ? this.time : 0);
    const step = () => {
      this.#seek(Math.min(performance.now() - zero, this.length));
      if (this.time < this.length) this.#frame = requestAnimationFrame(step);
      else this.#pause();
    };
    this.#label("Pause");
    step();
    this.onMove();
  }

  #pause() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    this.#label("Play");
  }

  #label(action) {
    $("play").ariaLabel = action;
    $("play-icon").setAttribute("href", `#i-${action.toLowerCase()}`);
  }

  #seek(time) {
    $("time").value = this.time = time;
    const [now, all] = [time, this.length].map((each) => (each / 1000).toFixed(1));
    // Padded with the width of a digit, so that the slider beside it keeps its length.
    $("clock").textContent = $("time").ariaValueText =
      `${now.padStart(all.length, "\u2007")} / ${all} s`;
    this.onTime(time);
  }
}
