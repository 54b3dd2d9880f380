"""Studios for the tests: a small project with photographs, and a server in a thread."""

import io
import threading
from contextlib import contextmanager
from pathlib import Path

import made
import numpy as np
from PIL import Image

from tracecap import load
from tracecap.store.reader import Store
from tracecap.studio.app import create_app
from tracecap.studio.loading import Model, NoModel
from tracecap.studio.recording import routes as recording
from tracecap.studio.recording.takes import Takes
from tracecap.studio.server import address_of, listen, server_of

MARKUP = "<img src=x onerror=alert(1)> & '#?%"
_QUICK = ["--set=data.holdout=0", "--set=train.learning_rate=0.01"]
_TINY_LSTM = ["--steps=20", "--set=model.width=16", "--set=train.batch_size=8"]


def steered_run(store):
    """A run on the corpus's imported features that follows any route, and needs one."""
    settings = {
        "model.clock": True,
        "model.encoder_layers": 1,
        "model.decoder_layers": 1,
        "model.dropout": 0,
        "loss.guidance": 10,
        "train.batch_size": 16,
    }
    run = store.with_name("steered")
    changes = [f"--set={key}={value}" for key, value in settings.items()]
    made.tracecap(
        "train", "--store", store, "--run", run, *made.TINY, *changes, *_QUICK, "--steps=220"
    )
    return run


def photographed(folder):
    """Fills it with `images`, a `store` of their grid features, and two runs.

    For the run `traced`, a trace is optional. `gradcam` reads none.
    """
    images = made.write_photographs(folder / "images", range(8))
    (images / "000000000007.jpg").rename(images / f"{MARKUP}.jpg")
    records = [made.narrative(image, n) for image in range(7) for n in range(8)]
    marked = {"image_id": MARKUP, "caption": f"{MARKUP} cat."}
    train = made.write_lines(folder / "train.jsonl", [*records, marked])
    store = ["--store", folder / "store"]
    grid = ["--detector=grid", "--weights", _classifier(folder / "classifier.safetensors")]
    made.stage("extract-features", *store, "--images", images, *grid)
    for run, source, settings in (
        ("traced", "trace", [*made.TINY, "--set=data.drop_trace=0.1", "--steps=80"]),
        ("gradcam", "gradcam", ["--preset=attention-penalty-small", *_TINY_LSTM]),
    ):
        made.stage("build-supervision", *store, f"--annotations=train={train}", "--source", source)
        made.tracecap("train", *store, "--run", folder / run, *settings, *_QUICK)
    return folder


def _classifier(path):
    """Untrained. Its head is positive, so that no map is all zero."""
    import timm
    import torch

    from tracecap.concepts.lexicon import Lexicon
    from tracecap.pipeline.classifier.checkpoint import Description, Head, write_classifier

    with torch.random.fork_rng():
        torch.manual_seed(0)
        resnet = timm.create_model("resnet10t", num_classes=0)
    tensors = {name: value.numpy() for name, value in resnet.state_dict().items()}
    weight = np.random.default_rng(0).random((len(made.THINGS), resnet.num_features), np.float32)
    head = Head(Lexicon.parse("\n".join(made.THINGS), "things"), weight, weight[:, 0])
    write_classifier(path, Description("resnet10t"), tensors, head)
    return path


def app_of(run, store=None, host="127.0.0.1"):
    return create_app(Model(load(run)), store and Store(store), host)


def recording_app(folder, narratives, transcriber):
    job = recording.routes(Path(folder), narratives, Takes(transcriber))
    return create_app(NoModel(), None, job=job)


@contextmanager
def served(app):
    with listen("127.0.0.1", 0) as listener:
        server = server_of(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        address = address_of(listener)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()


def jpeg(seed, size=(128, 96), orientation=1):
    """Coloured blocks, with a red one at the top left of the pixels as they are stored."""
    blocks = np.random.default_rng(seed).integers(0, 128, (4, 4, 3), np.uint8)
    blocks[0, 0] = (255, 0, 0)
    image, buffer = Image.fromarray(blocks).resize(size, Image.Resampling.NEAREST), io.BytesIO()
    image.getexif()[0x0112] = orientation
    image.save(buffer, "JPEG", exif=image.getexif())
    return buffer.getvalue()
