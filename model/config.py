"""Every setting of a run. The defaults are the LoopCAG paper's, where it gives one."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta

from tracecap.errors import TracecapError, nearest

Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0, lt=2**32)]
Weight = Annotated[float, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]
Share = Annotated[float, Meta(ge=0, lt=1)]
Chance = Annotated[float, Meta(ge=0, le=1)]
_HEAT = "decode.temperature"


@dataclass(frozen=True)
class ModelConfig:
    family: str = "transformer"
    width: Count = 768
    encoder_layers: Count = 2
    decoder_layers: Count = 2
    heads: Count = 8
    feed_forward: Count = 768
    dropout: Share = 0.1
    trace: bool = True
    clock: bool = False
    pace: bool = False
    pointing: bool = False
    embedding: Count = 512
    rank: Annotated[int, Meta(ge=1, le=256)] = 8


@dataclass(frozen=True)
class LossConfig:
    guidance: Weight = 1.0
    contrastive: Weight = 1.0
    penalty: Weight = 0.0
    sharpness: Positive = 1.0
    policy: Weight = 20.0


@dataclass(frozen=True)
class DataConfig:
    source: Literal["auto", "trace", "gradcam"] = "auto"
    max_tokens: Annotated[int, Meta(ge=2)] = 225
    max_windows: Count = 1024
    min_count: Count = 2
    holdout: Share = 0.02
    max_holdout: Count = 1000
    by_image: bool = False
    shuffle_sentences: Chance = 0.0
    drop_trace: Share = 0.0
    reverse: bool = False


@dataclass(frozen=True)
class TrainConfig:
    steps: Count = 150_000
    seed: Natural = 0
    batch_size: Count = 256
    learning_rate: Positive = 7e-4
    beta1: Share = 0.9
    beta2: Share = 0.99
    weight_decay: Weight = 0.01
    warmup: Share = 0.02
    decay: Literal["cosine", "epochs"] = "cosine"
    scheduled_sampling: Chance = 0.0
    self_critical: Chance = 0.0
    self_critical_learning_rate: Positive = 5e-5
    order_reward: Weight = 0.0
    self_critical_samples: Annotated[int, Meta(ge=2)] = 4
    self_critical_parts: Count = 1
    clip: Positive = 1.0
    accumulate: Count = 1
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    compile: bool = False
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: Natural = 0
    features_on_device: bool = False
    log_every: Count = 50
    validate_every: Count = 5000
    checkpoint_every: Count = 1000


@dataclass(frozen=True)
class DecodeConfig:
    beam: Count = 1
    temperature: Weight = 0.0
    no_repeat_ngram: Natural = 0
    word_penalty: Weight = 0.0
    phrase_penalty: Weight = 0.0
    whole_sentences: bool = False
    length_penalty: Weight = 0.0
    min_tokens: Count = 1
    seed: Natural = 0


@dataclass(frozen=True)
class Config:
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()
    data: DataConfig = DataConfig()
    train: TrainConfig = TrainConfig()
    decode: DecodeConfig = DecodeConfig()

    @property
    def needs_trace(self) -> bool:
        return self.model.trace and not self.data.drop_trace

    @property
    def needs_targets(self) -> bool:
        return bool(self.loss.guidance or self.loss.penalty)

    def flat(self) -> dict[str, Any]:
        """Each setting by its dotted name."""
        sections = dataclasses.asdict(self).items()
        return {f"{name}.{key}": value for name, keys in sections for key, value in keys.items()}

    def changed(self, settings: Mapping[str, object]) -> Config:
        """A copy with some settings, by dotted name, replaced. Values may be text."""
        config, known = self, self.flat()
        if "decode.beam" not in settings and _parsed(_HEAT, settings.get(_HEAT, 0), Weight):
            settings = {
                **settings,
                "decode.beam": 1,
            }  # sampling takes the place of a preset's beams
        for name, value in settings.items():
            if name not in known:
                raise TracecapError(f"{name} is not a setting. {nearest(name, known)}")
            section_name, _, key = name.partition(".")
            section = getattr(config, section_name)
            kind = get_type_hints(type(section), include_extras=True)[key]
            section = dataclasses.replace(section, **{key: _parsed(name, value, kind)})
            config = dataclasses.replace(config, **{section_name: section})
        return config._consistent()

    def for_decoding(self, settings: Mapping[str, object]) -> Config:
        """A copy with other decode settings. The rest belong to the trained weights."""
        changed = self.changed(settings)
        for name in settings:
            if not name.startswith("decode."):
                raise TracecapError(f"{name} is fixed by training. Only decode.* can be set here.")
        return changed

    def _consistent(self) -> Config:
        if self.decode.temperature and self.decode.beam > 1:
            raise TracecapError("Sampling (decode.temperature above 0) needs decode.beam=1.")
        if self.model.trace:
            return self
        return dataclasses.replace(  # these all work on the trace
            self,
            model=dataclasses.replace(self.model, clock=False),
            loss=dataclasses.replace(self.loss, contrastive=0.0),
        )


def _parsed(name: str, value: object, kind: Any) -> Any:
    if isinstance(value, str) and value.startswith("."):
        value = f"0{value}"
    try:
        parsed = msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise TracecapError(f"{name} cannot be {value!r}: {error}.") from None
    if isinstance(parsed, float) and not math.isfinite(parsed):
        raise TracecapError(f"{name} cannot be {value!r}: it must be finite.")
    return parsed


MACHINE = [
    f"train.{key}" for key in ("device", "precision", "compile", "workers", "features_on_device")
]
_INTERVALS = ("train.log_every", "train.validate_every", "train.checkpoint_every")
# These change how a run is carried out or read, not what it learns, so a resumed run may differ.
ADJUSTABLE = ("decode.", "train.accumulate", "train.self_critical_parts", *MACHINE, *_INTERVALS)
