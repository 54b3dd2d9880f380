// Sentences whose words can be pointed at: by hovering, by a tap, or with the arrow keys.

import { html } from "../page/dom.js";
import { coloured } from "../stage/colours.js";

const LONG = 36; // words
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -1e9, End: 1e9 };

export class Words {
  spans = [];
  #passing = null; // under the mouse or the focus
  #pinned = null; // by a click or a tap, since a finger cannot hover

  /** `onPoint` gets a word's number, or null. */
  constructor(paragraph, onPoint) {
    Object.assign(this, { paragraph, onPoint });
  }

  get pointed() {
    return this.#passing ?? this.#pinned;
  }

  get pinned() {
    return this.#pinned !== null;
  }

  /** `words` are { text, sentence }. A text starts with the space before it, if it has one. */
  show(words, { numbered = false } = {}) {
    this.spans = words.map((word, n) => this.#span(word, n));
    this.paragraph.replaceChildren();
    this.paragraph.classList.toggle("long", words.length > LONG);
    let sentence = null;
    words.forEach((word, n) => {
      const space = word.text.startsWith(" ") ? " " : "";
      if (word.sentence === words[n - 1]?.sentence) return sentence.append(space, this.spans[n]);
      sentence = coloured(html("span", { class: "sentence" }, this.spans[n]), word.sentence);
      if (numbered) sentence.dataset.number = word.sentence + 1;
      sentence.style.setProperty("--number", `"${word.sentence + 1}"`);
      this.paragraph.append(space, sentence);
    });
    this.release();
  }

  release() {
    this.#point(null, null);
  }

  /** Let `element` stand for word `n`. */
  bind(element, n) {
    element.onpointerenter = (event) =>
      event.pointerType !== "touch" && this.#point(n, this.#pinned);
    element.onpointerleave = () => this.#point(null, this.#pinned);
    element.onclick = () => this.#point(this.#passing, this.#pinned === n ? null : n);
    return element;
  }

  #span({ text }, n) {
    const span = html("span", { class: "word", role: "button", tabindex: n ? -1 : 0 }, text.trim());
    span.onfocus = () => {
      for (const each of this.spans) each.tabIndex = each === span ? 0 : -1; // one stop for Tab
      if (span.matches(":focus-visible")) this.#point(n, this.#pinned);
    };
    span.onblur = () => this.#passing === n && this.#point(null, this.#pinned);
    span.onkeydown = (event) => {
      if (event.key in STEPS)
        this.spans[Math.min(Math.max(n + STEPS[event.key], 0), this.spans.length - 1)].focus();
      else if (event.key === "Enter" || event.key === " ") span.click();
      else if (event.key === "Escape") this.release();
      else return;
      event.preventDefault();
    };
    return this.bind(span, n);
  }

  #point(passing, pinned) {
    [this.#passing, this.#pinned] = [passing, pinned];
    this.spans.forEach((span, n) => {
      span.classList.toggle("lit", n === this.pointed);
      span.setAttribute("aria-pressed", n === pinned);
    });
    this.onPoint(this.pointed);
  }
}
