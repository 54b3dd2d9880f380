"""What a recipe comes down to: requests, and tables of their results."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracecap.api.requests import REQUESTS, Request, carry_out, request_of
from tracecap.evaluation.experiments.experiment import Experiment
from tracecap.evaluation.request import PHOTOGRAPHS_ONLY, SPLIT_ONLY, EvaluateRequest
from tracecap.files.atomic import write_bytes
from tracecap.model.config import Config
from tracecap.model.families.registry import DEFAULT_PRESET, preset
from tracecap.model.training.request import TrainRequest
from tracecap.recipes.settings import splits_of
from tracecap.store.tau import milliseconds

_SET = {"train": "settings", "evaluate": "decode"}  # what each request calls the keys of `set`


@dataclass(frozen=True)
class Command:
    name: str
    request: Request
    as_json: bool = False

    @classmethod
    def of(cls, name: str, shared: dict[str, Any], own: dict[str, Any]) -> Command:
        """From its settings' values. It refuses now what would be refused only hours later."""
        if name == "evaluate":  # `images` at the top of a recipe are there to be extracted
            afresh = own.keys() & {"model", "images", "references"}
            others = (*SPLIT_ONLY, "run", "store", "split") if afresh else PHOTOGRAPHS_ONLY
            shared = {key: value for key, value in shared.items() if key not in others}
        values = shared | own
        if values.pop("changes", None):
            pairs = (*shared.get("changes", ()), *own.get("changes", ()))
            values[_SET[name]] = dict(pair.split("=", 1) for pair in pairs)
        if "annotations" in values:
            values["annotations"] = splits_of(pair.split("=", 1) for pair in values["annotations"])
        as_json, request = values.pop("as_json", False), request_of(REQUESTS[name], values)
        if isinstance(request, TrainRequest | EvaluateRequest) and request.tau is not None:
            milliseconds(request.tau)
        if isinstance(request, TrainRequest):
            preset(request.preset or DEFAULT_PRESET, request.changes)
        if isinstance(request, EvaluateRequest):
            Config().for_decoding(request.decode)
        return cls(name, request, as_json)

    @property
    def title(self) -> str:
        match self.request:
            case EvaluateRequest():
                return f"evaluate {self.request.model or self.request.folder}"
            case TrainRequest():
                return f"train {self.request.run}"
        return f"{self.name} {self.request.store}"

    def execute(self) -> Any:
        return carry_out(self.request)


@dataclass(frozen=True)
class Table:
    experiment: Experiment
    evaluations: list[list[Any]]
    """For each row, its `EvaluateRequest` at each seed."""

    @property
    def title(self) -> str:
        return f"table {self.experiment.table}"

    def execute(self) -> str:
        from tracecap.api.evaluating import prepared
        from tracecap.evaluation.experiments.tables import markdown

        rows = [[*map(prepared, row)] for row in self.evaluations]
        results = [[each.result() for each in row] for row in rows]
        steps = [row[0].run.last_progress().step for row in rows]
        text = markdown(self.experiment, results, steps)
        write_bytes(Path(self.experiment.table), text.encode())
        return text


Step = Command | Table
