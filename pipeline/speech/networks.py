"""The two published networks, fetched and made ready for this machine."""

from typing import Any

import torch
from torch import Tensor, nn

from tracecap.files.gpus import uses_gpu
from tracecap.files.hub import ModelFiles
from tracecap.files.memory import require_memory
from tracecap.files.quiet import loading
from tracecap.vlm.linear import Linear, fastest_linear


def load_network(kind: Any, files: ModelFiles) -> Any:
    """`kind` is a class of transformers'."""
    require_memory(2 * files.weight_bytes, files.name)
    with loading(files.name):
        network = kind.from_pretrained(files.fetch(), use_safetensors=True, dtype=torch.float32)
    return network.to("cuda" if uses_gpu() else "cpu").requires_grad_(False)


def quicken(network: nn.Module, *, few_rows: bool) -> None:
    """Give each of its linear layers the fastest product that there is: on a CPU, in 8 bits."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                make = fastest_linear(child.weight.device, few_rows=few_rows)
                setattr(parent, name, _Product(make(child.weight, child.bias)))


class _Product(nn.Module):
    def __init__(self, linear: Linear) -> None:
        super().__init__()
        self._linear = linear

    def forward(self, x: Tensor) -> Tensor:
        return self._linear(x)
