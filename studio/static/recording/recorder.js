// One take: the voice and the pointer together, or the pointer alone.

import { $ } from "../page/dom.js";
import { drawInk } from "../stage/ink.js";
import { Microphone } from "./microphone.js";
import { Pointer } from "./pointer.js";

const TRAIL = 3000; // milliseconds of the trace that show, so that it never hides the picture

const pointer = new Pointer($("frame"));

/** Resolves, once it is recording, to a function that stops and gives { sound, traces }.
 *  `onEnd` is called when it has to stop: at `longest` seconds, or if the microphone goes. */
export async function startTake({ withVoice, longest, onEnd }) {
  const microphone = withVoice ? await Microphone.open(onEnd) : null;
  const began = performance.now();
  pointer.start(began);
  const limit = setTimeout(onEnd, 1000 * (longest - 1));
  let frame;
  (function show() {
    const now = performance.now();
    const recent = (points) => points.slice(points.findLastIndex(({ t }) => t < now - TRAIL) + 1);
    drawInk(pointer.segments.map(recent).filter((points) => points.length));
    $("level").value = Math.sqrt(microphone?.level ?? 0);
    $("elapsed").textContent = `${Math.floor((now - began) / 1000)} s`;
    frame = requestAnimationFrame(show);
  })();
  $("level").hidden = !microphone;
  $("elapsed").hidden = false;

  return () => {
    clearTimeout(limit);
    cancelAnimationFrame(frame);
    $("level").hidden = $("elapsed").hidden = true;
    const sound = microphone?.stop() ?? null;
    const place = (time) => microphone?.place(time) ?? (time - began) / 1000;
    return { sound, traces: pointer.stop(performance.now(), place) };
  };
}
