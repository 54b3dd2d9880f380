"""The page on a pretrained model: a tiny one, whose sentences are random words."""

import queue
import threading
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect
from studio_hand import loop

from tracecap import TracecapError
from tracecap.files.hub import on_progress
from tracecap.store.reader import Store
from tracecap.studio.app import create_app
from tracecap.studio.loading import Loading, Model
from tracecap.studio.samples import SAMPLES


def opened(studio):
    expect(studio["#frame"]).to_be_visible()
    studio.caption()
    return studio


def test_it_opens_on_the_first_of_the_samples_each_with_its_credit(visit):
    studio = opened(visit("pretrained"))
    expect(studio[".name"].first).to_have_text("Astronaut · NASA, public domain")
    expect(studio[".tile small"]).to_have_text([sample.credit for sample in SAMPLES.values()])
    for thumbnail in studio[".tile img"].all():
        expect(thumbnail).to_have_js_property("naturalWidth", 240)
    expect(studio["#hint"]).to_contain_text("Circle anything")
    for absent in ("#tau", "#vocabulary", "#views", "#search", "#model"):
        expect(studio[absent]).to_be_hidden()
    studio["#caption .word"].first.hover()
    assert studio.lit() == [0, 0, 1, 1]

    studio.stroke(loop(0, 16))
    drawn = studio.save()
    assert studio.pick("Coffee").strokes() == 0
    studio.reload()
    assert studio.pick("Astronaut").save() == drawn


def test_strokes_have_their_sentences_colours_and_a_word_lights_its_box(visit, vlm):
    studio = opened(visit("pretrained"))
    for corner in (0, 3, 0):
        studio.stroke(loop(corner, 16))
    assert (len(studio.sentences()), studio.colours()) == (2, [0, 1, 0])
    expected = vlm.caption(next(iter(SAMPLES.values())).path, studio.save())
    assert studio.caption() == expected.text
    studio["#caption .word"].last.hover()
    assert list(expected.stretches[1].box) == studio.lit()
    expect(studio[".box span"]).to_have_text("Sentence 2")
    studio["#closeups figure"].first.hover()
    assert list(expected.stretches[0].box) == studio.lit()
    assert "atten" not in studio["aside:visible"].inner_text()


def test_travel_is_neutral_and_explained(visit):
    studio = opened(visit("pretrained"))
    first, second = loop(0, 16), loop(3, 16)
    studio.stroke([*first, *np.linspace(first[-1], second[0], 10)[1:-1], *second], seconds=3)
    assert studio.colours() == [0, -1, 1]
    expect(studio["#ink .travel"]).to_have_count(1)
    expect(studio[".legend .travel"]).to_be_visible()


@pytest.fixture
def slow(vlm, monkeypatch):
    """The model gives a sentence for each `allowed.release()`. `ended` has each stream's count."""
    stream, gate = vlm.stream, SimpleNamespace(allowed=threading.Semaphore(0), ended=[])

    def gated(regions, trace=None):
        given = 0
        with closing(stream(regions, trace)) as captions:
            try:
                for caption in captions:
                    if trace:
                        gate.allowed.acquire(timeout=60)
                    given += 1
                    yield caption
            finally:
                gate.ended.append(given)

    monkeypatch.setattr(vlm, "stream", gated)
    yield gate
    gate.allowed.release(100)


def test_sentences_show_as_they_arrive_and_a_newer_drawing_stops_the_work(visit, slow):
    studio = opened(visit("pretrained"))
    studio.stroke([point for corner in (0, 1, 3, 2) for point in loop(corner, 16)], seconds=6)
    for count in (1, 2):
        slow.allowed.release()
        expect(studio["#caption .sentence[data-number]"]).to_have_count(count)
        expect(studio[".number"]).to_have_count(count)
    expect(studio["#save"]).to_be_disabled()
    expect(studio["#ink .travel"]).to_have_count(0)

    with studio.page.expect_response("**/api/caption/stream*"):
        studio["#undo"].click()
    slow.allowed.release(2)
    assert len(studio.sentences()) == 1
    assert sorted(slow.ended) == [1, 1, 3]  # the fourth sentence was never asked for


def test_a_failure_within_a_caption_can_be_retried(visit, vlm, monkeypatch):
    def failing(regions, trace):
        monkeypatch.setattr(vlm, "stream", stream)
        yield next(stream(regions, trace))
        raise TracecapError("The GPU is full.")

    studio, stream = opened(visit("pretrained")), vlm.stream
    monkeypatch.setattr(vlm, "stream", failing)
    studio.stroke(loop(0, 16))
    expect(studio.page.get_by_role("alert")).to_have_text("The GPU is full.")
    expect(studio["#save"]).to_be_disabled()
    studio.page.get_by_role("button", name="Retry").click()
    assert studio.colours() == [0]


def test_one_draws_while_the_model_comes_and_retry_fetches_it_again(visit, vlm, monkeypatch):
    steps, logged = queue.Queue(), []
    monkeypatch.setattr("tracecap.studio.loading.log.error", lambda said, **_: logged.append(said))

    def load():
        while isinstance(step := steps.get(timeout=120), int):
            on_progress.get()(step, files.missing_bytes)
        if isinstance(step, Exception):
            raise step
        return step

    files = SimpleNamespace(name="a/model", missing_bytes=1_020_000_000)
    model = Loading(files, load)
    model.start()
    studio = visit(create_app(model, None))
    steps.put(255_000_000)
    expect(studio["#model"]).to_contain_text("255 MB of 1.0 GB")
    expect(studio["#model-bar"]).to_have_attribute("value", "0.25")
    studio.pick("Coffee").stroke(loop(0, 16))
    expect(studio["#ink .casing"]).to_have_count(1)

    steps.put(TracecapError("The network is down."))
    expect(studio["#model-text"]).to_have_text("The network is down.")
    assert "The network is down." in logged[0]
    studio.page.get_by_role("button", name="Retry").click()
    expect(studio["#model"]).to_contain_text("Downloading")
    steps.put(files.missing_bytes)
    expect(studio["#model"]).to_contain_text("Loading the model")
    steps.put(vlm)
    assert studio.colours() == [0]
    expect(studio["#model"]).to_be_hidden()


def test_it_captions_a_stores_photographs_and_replays_its_narratives(visit, vlm, pictured):
    studio = visit(create_app(Model(vlm), Store(pictured / "store"))).pick("3")
    studio.stroke(loop(1, 16))
    saved = studio.save()
    assert saved["caption"] == vlm.caption(pictured / "images" / "000000000003.jpg", saved).text
    expect(studio["#shelf .tile"]).to_have_count(0)
    studio["#to-replay"].click()
    expect(studio["#narrative"]).to_contain_text("There is a")
