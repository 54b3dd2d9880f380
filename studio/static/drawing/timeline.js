// Strokes, laid end to end in time.

// The model takes a trace's length as the caption's. Time spent thinking between strokes, or on
// a stroke that was undone, is not part of what was drawn.
const LONGEST_PAUSE = 300; // milliseconds

/** The `traces` of a narrative record: times in seconds from the first point. */
export function tracesOf(strokes) {
  let start = 0;
  return strokes.map(({ began, points }, n) => {
    if (n > 0) {
      const before = strokes[n - 1];
      const lasted = before.points.at(-1).t;
      const pause = Math.round(began - before.began) - lasted;
      start += lasted + Math.min(Math.max(pause, 0), LONGEST_PAUSE);
    }
    return points.map(({ x, y, t }) => ({ x, y, t: (start + t) / 1000 }));
  });
}
