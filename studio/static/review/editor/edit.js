// A row that is being corrected. Each change is kept in the browser until it is in the file.

import * as unsaved from "../unsaved.js";

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export class Edit {
  /** `base` has the values that it began from. A save sends them too, for the merge. */
  constructor({ row, base = row.values, values = base }) {
    Object.assign(this, { row, base, caption: values.caption, keywords: [...values.keywords] });
    this.typed = ""; // in the field for the next keyword
    // `at` is where a region's sentence starts in the caption, or -1.
    this.regions = values.regions.map(({ box, text }) => ({ box, text, at: this.#find(text) }));
  }

  get values() {
    const { caption, base } = this;
    const had = (region) => base.regions.some((each) => same(each, region));
    const regions = this.regions.map(({ box, text }) => ({ box, text }));
    return {
      caption: caption === base.caption ? caption : caption.trim(),
      keywords: this.#with(keywordsIn(this.typed)),
      regions: regions
        .map((region) => (had(region) ? region : { ...region, text: region.text.trim() }))
        .filter((region) => region.text || had(region)),
    };
  }

  get changed() {
    return !same(this.values, this.base);
  }

  keep() {
    const { row, base, values } = this;
    if (this.changed) unsaved.keep(row.key, { row, base, values });
    else unsaved.drop(row.key);
  }

  /** A fresh edit of `row`, with the regions that still wait for their sentences. */
  followedBy(row) {
    const next = new Edit({ row });
    const known = ({ box }) => next.regions.some((region) => same(region.box, box));
    const waiting = this.regions.filter((region) => !region.text && !known(region));
    next.regions.push(...waiting.map((region) => Object.assign(region, { at: -1 })));
    return next;
  }

  addKeywords(keywords) {
    this.keywords = this.#with(keywords);
  }

  /** A correction within a circled thing's sentence is made to its region too. */
  write(caption) {
    const [start, end] = differing(this.caption, caption);
    const grown = caption.length - this.caption.length;
    this.caption = caption;
    for (const region of this.regions) {
      const { at, text } = region;
      if (at < 0 || !text) region.at = this.#find(text);
      else if (isWithin(region, start, end))
        region.text = caption.slice(at, at + text.length + grown);
      else if (end <= at) region.at += grown;
      else if (start < at + text.length) region.at = this.#find(text);
    }
  }

  addRegion(box) {
    this.regions.push({ box, text: "", at: -1 });
    return this.regions.at(-1);
  }

  /** A region's first words are added to the caption, and later ones take their place there. */
  describe(region, text) {
    if (region.at >= 0) this.#replace(region, region.at, region.text.length, text);
    else if (!region.text && text) {
      const [end, before] = [this.caption.trimEnd().length, readyForMore(this.caption)];
      this.#replace(region, end, this.caption.length - end, before.slice(end) + text);
      region.at = before.length;
    }
    region.text = text;
  }

  removeRegion(region) {
    this.regions = this.regions.filter((each) => each !== region);
    if (region.at < 0) return;
    const end = region.at + region.text.length;
    const spaceBefore = this.caption[region.at - 1] === " ";
    const spaceAfter = !spaceBefore && this.caption[end] === " ";
    this.#replace(
      region,
      region.at - spaceBefore,
      region.text.length + spaceBefore + spaceAfter,
      "",
    );
  }

  #replace(own, at, length, text) {
    this.caption = this.caption.slice(0, at) + text + this.caption.slice(at + length);
    for (const region of this.regions.filter((each) => each !== own && each.at >= 0)) {
      if (region.at > at) region.at += text.length - length;
      if (!(region.text && this.caption.startsWith(region.text, region.at)))
        region.at = this.#find(region.text);
    }
  }

  #find(text) {
    return text ? this.caption.lastIndexOf(text) : -1;
  }

  #with(keywords) {
    const all = [...this.keywords];
    for (const keyword of keywords) {
      if (keyword && !all.some((each) => each.toLowerCase() === keyword.toLowerCase()))
        all.push(keyword);
    }
    return all;
  }
}

/** Commas and semicolons part them, except within quotes: "Lee, Russell". */
export const keywordsIn = (text) =>
  [...text.matchAll(/\s*"([^"]*)"?|[^,;]+/g)].map(([bare, quoted]) => (quoted ?? bare).trim());

const FINISHED = /\p{Sentence_Terminal}["'”’)\]]*\s*$/u;

/** Titles seldom end in a full stop. */
export function readyForMore(caption) {
  const text = caption.trimEnd();
  return text && `${text}${FINISHED.test(text) || /[,;:…]$/.test(text) ? "" : "."} `;
}

/** The part of `before` that was replaced to make `after`. */
function differing(before, after) {
  const shared = Math.min(before.length, after.length);
  let [start, tail] = [0, 0];
  while (start < shared && before[start] === after[start]) start++;
  while (tail < shared - start && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return [start, before.length - tail];
}

/** What is typed at either end of a sentence is part of it only if that end is unfinished. */
function isWithin({ at, text }, start, end) {
  if (end === at) return start === at && !/^\p{Lu}/u.test(text);
  if (start === at + text.length) return end === start && !FINISHED.test(text);
  return start >= at && end <= at + text.length;
}
