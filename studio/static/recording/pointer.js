// The pointer's path over the picture. No button need be held. Times are by the page's clock.

const SHORTEST_STEP = 15; // milliseconds, so that the longest recording has under 100,000 points
const REST_STEP = 40; // a resting pointer sends no events, but the words said meanwhile need points

export class Pointer {
  /** While recording: lists of { x, y, t }, one for each time that it came over the picture. */
  segments = null;
  #at = null;

  constructor(frame) {
    const move = (event) => {
      if (!event.isPrimary) return;
      const { left, top, width, height } = frame.getBoundingClientRect();
      const coalesced = event.getCoalescedEvents?.() ?? [];
      for (const each of coalesced.length ? coalesced : [event]) {
        const [x, y] = [(each.clientX - left) / width, (each.clientY - top) / height].map(share);
        this.#move({ x, y, t: each.timeStamp });
      }
    };
    frame.addEventListener("pointerdown", move);
    frame.addEventListener("pointermove", move);
    frame.addEventListener("pointerleave", ({ isPrimary, timeStamp }) => {
      if (!isPrimary) return;
      this.#rest(timeStamp);
      this.#at = null;
    });
  }

  start(time) {
    this.segments = this.#at ? [[{ ...this.#at, t: time }]] : [];
  }

  /** `place` turns the page's times into the recording's seconds. */
  stop(time, place) {
    this.#rest(time);
    let latest = 0;
    const placed = ({ x, y, t }) => ({ x, y, t: (latest = Math.max(latest, +place(t).toFixed(3))) });
    const traces = this.segments.map((points) => points.map(placed));
    this.segments = null;
    return traces;
  }

  #move(point) {
    this.#rest(point.t);
    const points = this.#at && this.segments?.at(-1);
    if (!points) this.segments?.push([point]);
    else if (point.t - points.at(-1).t >= SHORTEST_STEP) points.push(point);
    this.#at = point;
  }

  #rest(until) {
    const points = this.#at && this.segments?.at(-1);
    while (points && points.at(-1).t + REST_STEP + SHORTEST_STEP <= until)
      points.push({ ...this.#at, t: points.at(-1).t + REST_STEP });
  }
}

const share = (value) => Math.round(Math.min(Math.max(value, 0), 1) * 1e4) / 1e4;
