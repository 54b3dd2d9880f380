// From a mouse, a pen or a finger to strokes: { began, points: [{ x, y, t }] }.
// `began` is in milliseconds since 1970, so that it holds after a reload.
// x and y are shares of the picture. t is in whole milliseconds since the stroke began.

const SHORTEST_STEP = 8; // milliseconds; some mice report every one
const TAP = 10; // pixels that a finger may slip

const timeOf = ({ timeStamp }) => performance.timeOrigin + timeStamp;

/** Where `ignoresTap()` holds, a press is a stroke only once it moves. */
export function followPen(frame, { ignoresTap, onPress, onMove, onEnd }) {
  let pointer = null;
  let stroke = null;
  let tap = null; // the press, until it turns out to be a stroke

  function pointOf(event) {
    const { left, top, width, height } = frame.getBoundingClientRect(); // it may have been resized
    const share = (value) => Math.round(Math.min(Math.max(value, 0), 1) * 1e4) / 1e4;
    const t = Math.max(Math.round(timeOf(event) - stroke.began), stroke.points.at(-1)?.t ?? 0);
    return {
      x: share((event.clientX - left) / width),
      y: share((event.clientY - top) / height),
      t,
    };
  }

  function finish(kept) {
    pointer = stroke = tap = null;
    onEnd(kept);
  }

  frame.addEventListener("pointerdown", (event) => {
    // A second finger, or a resting palm, must not join the stroke.
    if (stroke || event.button !== 0 || !frame.classList.contains("drawable")) return;
    frame.setPointerCapture((pointer = event.pointerId));
    stroke = { began: timeOf(event), points: [] };
    stroke.points.push(pointOf(event));
    tap = ignoresTap() ? event : null;
    onPress();
    if (!tap) onMove(stroke);
  });

  frame.addEventListener("pointermove", (event) => {
    if (event.pointerId !== pointer) return;
    const coalesced = event.getCoalescedEvents?.() ?? [];
    for (const point of (coalesced.length ? coalesced : [event]).map(pointOf)) {
      if (point.t - stroke.points.at(-1).t >= SHORTEST_STEP) stroke.points.push(point);
    }
    if (tap && Math.hypot(event.clientX - tap.clientX, event.clientY - tap.clientY) > TAP)
      tap = null;
    if (!tap) onMove(stroke);
  });

  frame.addEventListener("pointerup", (event) => {
    if (event.pointerId !== pointer) return;
    stroke.points.push(pointOf(event)); // so that holding still counts as time spent there
    finish(tap ? null : stroke);
  });

  frame.addEventListener("pointercancel", (event) => event.pointerId === pointer && finish(null));
  frame.addEventListener("contextmenu", (event) => stroke && event.preventDefault()); // a long press

  return { drop: () => stroke && finish(null) };
}
