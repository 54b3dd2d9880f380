"""The pretrained model that a run adapts. A run names it, and holds none of its weights."""

from __future__ import annotations

import msgspec

from tracecap.errors import TracecapError
from tracecap.files.hub import ModelFiles
from tracecap.store.manifest import FeatureSet
from tracecap.store.reader import Store
from tracecap.vlm.published import model_files, weights_digest


class Base(msgspec.Struct, frozen=True):
    name: str
    """On the Hugging Face Hub, or a folder."""
    revision: str | None
    """The hub's commit. None for a folder."""
    digest: str
    """A fingerprint of its weights."""

    @classmethod
    def of(cls, store: Store, features: FeatureSet) -> Base:
        """The model whose encoder made the features."""
        if not features.base:
            others = [each.name for each in store.manifest.features if each.base]
            mend = "Run `tracecap extract-features --detector vlm`, and then `build-supervision`."
            raise TracecapError(
                f"The features {features.name} in {store.root} were not made by a pretrained "
                "model's encoder, so its decoder cannot read them. "
                + (f"Add --features {others[-1]}." if others else mend)
            )
        name = features.settings["weights"]
        mend = "Put it back, or name a copy with `extract-features --detector vlm --weights`."
        files = cls(name, None, features.base).files(f"The store {store.root}", mend)
        return cls(name, files.revision, features.base)

    def files(self, holder: str, mend: str) -> ModelFiles:
        """Fetched if need be, and checked to be what `holder` was made with."""
        try:
            files = model_files(self.name, self.revision)
            digest = weights_digest(files)
        except TracecapError as error:
            raise TracecapError(
                f"{holder} needs its base model, {self.name}. {mend} ({error})"
            ) from error
        if digest != self.digest:
            raise TracecapError(
                f"{holder} was made with another base model: the weights of {self.name} have "
                f"changed, or are not the same. {mend}"
            )
        return files
