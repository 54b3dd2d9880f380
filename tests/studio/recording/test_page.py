"""The recording page in Chromium, with a sound file as the microphone."""

import json
import re
import shutil
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from studios import MARKUP, jpeg, recording_app
from voices import Ears, encoded, onsets, scene, spoken

from tracecap.pipeline.speech.published import DEFAULT
from tracecap.pipeline.speech.sound import read_sound
from tracecap.pipeline.speech.transcriber import transcriber
from tracecap.studio.recording.takes import Takes

FILE = Path("narratives.jsonl")
# It learns when each phrase reached the microphone from the browser's own stamps on the captured
# sound, which the page does not use.
WITNESS = """
window.witness = { phrases: [], moves: [], played: [] };
addEventListener("pointermove", (event) => witness.moves.push(event.timeStamp));
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (...times) {
  witness.played.push(this.buffer.duration);
  start.apply(this, times);
};
const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wanted) => {
  const stream = await ask(wanted);
  const track = (window.track = stream.getTracks()[0]);
  let last = -Infinity;
  const write = (sound) => {
    const samples = new Float32Array(sound.numberOfFrames);
    sound.copyTo(samples, { planeIndex: 0, format: "f32-planar" });
    samples.forEach((sample, n) => {
      const time = sound.timestamp / 1000 + (1000 * n) / sound.sampleRate;
      if (Math.abs(sample) <= 0.1) return;
      if (time - last > 333) witness.phrases.push(time);
      last = time;
    });
    sound.close();
  };
  Object.assign(witness, { phrases: [], moves: [] });
  const { readable } = new MediaStreamTrackProcessor({ track, maxBufferSize: 1000 });
  readable.pipeTo(new WritableStream({ write }));
  return stream;
};
"""
BUSY = "() => { for (const end = performance.now() + 300; performance.now() < end; ); }"


@pytest.fixture(scope="module")
def context(require, tmp_path_factory):
    require("chromium")
    require("espeak-ng")
    microphone = tmp_path_factory.mktemp("microphone") / "voice.wav"
    phrases = {1: "I see a man", 2.8: "in a room", 4.4: "on a hill."}
    voice = scene(6, {time: spoken(phrase) for time, phrase in phrases.items()})
    microphone.write_bytes(encoded(voice, rate=48_000))
    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--use-fake-device-for-media-stream"]
    flags += [f"--use-file-for-fake-audio-capture={microphone}%noloop"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser.new_context(viewport={"width": 800, "height": 640}, reduced_motion="reduce")
        browser.close()


@pytest.fixture
def visit(context, serve):
    """A tab of a new studio. The page may not fail, break its policy, or ask elsewhere."""
    Path("photos").mkdir()
    for n, name in enumerate(("a", "b", MARKUP)):
        Path(f"photos/{n}{name}.jpg").write_bytes(jpeg(n))

    @contextmanager
    def tab(permissions, ears):
        address, wrong = serve(recording_app("photos", FILE, ears)), []
        context.clear_permissions()
        context.grant_permissions(permissions)
        with context.new_page() as page:
            page.set_default_timeout(60_000)
            page.on("pageerror", lambda error: wrong.append(error))
            page.on("console", lambda said: "status of 4" in said.text or wrong.append(said.text))
            page.on("request", lambda to: to.url.startswith(address) or wrong.append(to.url))
            page.add_init_script(WITNESS)
            page.goto(address)
            expect(page.locator("#record")).to_be_enabled()
            yield page
        assert not wrong

    return tab


def saved():
    return [*map(json.loads, FILE.read_text().splitlines())]


def save(page, count):
    page.click("#save")
    expect(page.locator("#count")).to_contain_text(f"{count} saved")


def test_speak_point_correct_play_and_save_on_one_clock(visit):
    with visit(["microphone"], transcriber(DEFAULT)) as page:
        page.mouse.move(50, 300)
        page.keyboard.press(" ")
        expect(page.locator("#record")).to_have_text("Stop")
        for n in range(3):
            page.wait_for_function(f"() => witness.phrases.length > {n}")
            page.mouse.move(100 + 100 * n, 300)
        page.evaluate(BUSY)  # which holds up the sound's blocks, and must not move the clock
        page.wait_for_timeout(800)
        witness = page.evaluate("witness")
        page.keyboard.press(" ")
        expect(page.locator("#text")).to_have_value(re.compile(r"man\W+in a room\W+on", re.I))
        assert page.evaluate("track.readyState") == "ended"

        page.fill("#text", "I see a <b>man</b>. In a room on a hill.")
        expect(page.locator(".word >> nth=3")).to_have_text("<b>man</b>.")
        page.click("#play")
        expect(page.locator("#play")).to_have_attribute("aria-label", "Pause")
        assert page.evaluate("witness.played[0]") > 5
        page.fill("#time", "0")
        expect(page.locator(".word.unspoken")).to_have_count(10)
        expect(page.locator("#ink path")).to_have_count(0)
        page.hover(".word >> nth=1")
        expect(page.locator(".pointer")).to_be_visible()

        with mock.patch.object(Takes, "add", autospec=True, side_effect=Takes.add) as added:
            page.route("**/narrative?", lambda route: route.fulfill(status=410), times=1)
            save(page, 1)  # as to a server that has been started again, and has lost the take
        assert added.call_count == 1
        expect(page.locator(".name")).to_have_text("1b.jpg")

    [record] = saved()
    [points] = record["traces"]
    arrivals = [b["t"] for a, b in pairwise(points) if a["x"] != b["x"]]
    phrases = onsets(read_sound(Path(record["voice_recording"])))
    really = np.subtract(witness["moves"], witness["phrases"]) / 1000
    assert arrivals - phrases == pytest.approx(really, abs=0.05)
    assert np.diff([point["t"] for point in points]).max() < 0.1  # though the pointer rested
    starts = [record["timed_caption"][word]["start_time"] for word in (0, 4, 7)]
    assert starts == pytest.approx(phrases, abs=0.12)

    with visit(["microphone"], transcriber(DEFAULT)) as page:
        expect(page.locator(".name")).to_have_text("1b.jpg")
        page.click("#earlier")
        expect(page.locator("#state")).to_have_text("Saved")
        page.fill("#text", "We see a man in a room on a hill.")
        page.click("#save")
        expect(page.locator(".name")).to_have_text("1b.jpg")
    [mended] = saved()
    assert mended["timed_caption"][0]["utterance"] == "We"
    assert (mended["traces"], mended["voice_recording"]) == ([points], record["voice_recording"])


def test_a_refused_microphone_is_explained_and_the_person_types(visit):
    Path("photos/1b.jpg").write_text("damaged")
    with visit([], Ears()) as page:
        page.click("#record")
        expect(page.locator("#no-microphone")).to_contain_text("refused")
        page.keyboard.type("A red barn.")
        page.get_by_role("button", name="Point").click()
        page.mouse.move(100, 300)
        page.mouse.move(200, 300)
        page.click("#record")
        save(page, 1)
        expect(page.locator("#welcome")).to_contain_text("1b.jpg cannot be shown. unreadable")
        page.click("#later")
        expect(page.locator(".name")).to_have_text(f"2{MARKUP}.jpg")

        page.evaluate("""() => { navigator.mediaDevices.getUserMedia = async () => {
            throw new DOMException("", "NotFoundError") } }""")
        page.click("#ask-again")
        expect(page.locator("#no-microphone")).to_contain_text("No microphone was found")
        page.keyboard.type("A field.")
        save(page, 2)
    pointed, typed = saved()
    assert (pointed["caption"], typed["caption"]) == ("A red barn.", "A field.")
    assert pointed["traces"] and not typed["traces"] and "voice_recording" not in pointed
