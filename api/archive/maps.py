"""A folder of figures, one a photograph: each noun's attention beside its Grad-CAM map."""

import os
from pathlib import Path

from tracecap.api.backends.backend import Captioned
from tracecap.api.backends.trained import TrainedRun
from tracecap.api.captioner import Captioner
from tracecap.api.photographs import MAPS_MARK
from tracecap.collection.caption_file import name_from
from tracecap.errors import TracecapError
from tracecap.files.atomic import write_bytes
from tracecap.files.digests import bytes_digest
from tracecap.pipeline.readers.images import load_image
from tracecap.pipeline.stages.gradcam import class_maps

_LONGEST_NAME = 200  # bytes, which leaves room for a temporary name within the usual 255


class MapFolder:
    """A new or empty folder, or one that holds the maps of the same run."""

    def __init__(self, folder: Path, captioner: Captioner, run: str) -> None:
        if not isinstance(captioner.backend, TrainedRun):
            raise TracecapError(
                "--maps is for runs that were trained from scratch, and this is a pretrained "
                "model. Give --run such a run, or draw one photograph with --png."
            )
        self.folder, self._finder, self._run = folder, captioner.backend.finder, run.encode()
        if head := self._finder.head:
            self._run += f" {bytes_digest(head.weight.tobytes())}".encode()
        if (folder / MAPS_MARK).is_file():
            if (folder / MAPS_MARK).read_bytes() != self._run:
                raise TracecapError(
                    f"{folder} holds the maps of other weights or decode settings, another trace "
                    "or another classifier. Name another --maps."
                )
        elif folder.exists() and not (folder.is_dir() and not any(folder.glob("[!.]*"))):
            raise TracecapError(f"{folder} is not an empty folder. Name a new one with --maps.")

    def has(self, photograph: Path, since: float) -> bool:
        return (figure := self._path(photograph)).exists() and figure.stat().st_mtime >= since

    def add(self, photograph: Path, found: Captioned) -> None:
        from tracecap.figures.attention_maps import Noun, draw_maps  # matplotlib is slow to import

        (regions, caption), head, lexicon = found, self._finder.head, self._finder.lexicon
        words, nouns = [word.text for word in caption.words], []
        for start, stop, concept in lexicon.mentions(words):
            text, attention = " ".join(words[start:stop]), caption.attention[start:stop].mean(0)
            gradcam = class_maps(regions.features, head.weight[[concept]])[0] if head else None
            nouns.append(Noun(text, lexicon.classes[concept], attention, gradcam))
        write_bytes(self.folder / MAPS_MARK, self._run)
        draw_maps(self._path(photograph), load_image(photograph), caption, nouns)

    def _path(self, photograph: Path) -> Path:
        name = name_from(self.folder.absolute().parent, photograph)
        if len(encoded := os.fsencode(name.name)) > _LONGEST_NAME:
            name = name.with_name(f"{name.name[:40]}-{bytes_digest(encoded)}")
        return self.folder / f"{name.relative_to(name.anchor)}.png"
