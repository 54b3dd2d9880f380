"""Which model is meant, and whether it is a SmolVLM. Importing this imports no torch."""

import os
from typing import Any

from tracecap.errors import TracecapError
from tracecap.files.digests import digest_of, file_digest
from tracecap.files.hub import ModelFiles, find_model

DEFAULT = "HuggingFaceTB/SmolVLM-500M-Instruct"
REVISION = "753c1752602b5e739af7a7fa6947a635051897a3"
SEEN = (
    "SmolVLM was trained on COCO's training images and on part of Localized Narratives' Open "
    "Images, so its scores on those read too high. COCO's val2017 is not among the training images."
)


def model_files(model: str | os.PathLike[str] | None, revision: str | None = None) -> ModelFiles:
    name = DEFAULT if model is None else os.fspath(model)
    return find_model(name, revision or (REVISION if name == DEFAULT else None))


def weights_digest(files: ModelFiles) -> str:
    """The same for the model on the hub and for a copy of it. It fetches what is missing."""
    files.fetch()
    return digest_of([*map(file_digest, files.weights)])


def read_config(files: ModelFiles) -> Any:
    from transformers import AutoConfig
    from transformers.models.auto.modeling_auto import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES

    from tracecap.files.quiet import loading

    kind = str(files.config.get("model_type"))
    if kind not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        raise TracecapError(
            f"{files.name} is of the type {kind!r}, which transformers cannot describe a picture "
            f"with. Give an image-text-to-text model, such as the default, {DEFAULT}."
        )
    with loading(files.name):
        return AutoConfig.from_pretrained(files.folder, trust_remote_code=False)


def read_processor(files: ModelFiles) -> Any:
    from transformers import AutoProcessor

    from tracecap.files.quiet import loading

    with loading(files.name):
        return AutoProcessor.from_pretrained(files.folder, trust_remote_code=False)


def is_smolvlm(config: Any) -> bool:
    """Idefics3 itself shares the class, but has a decoder with other positions."""
    if config.model_type not in ("idefics3", "smolvlm"):
        return False
    text, vision = config.text_config, config.vision_config
    return (
        (text.model_type, text.hidden_act) == ("llama", "silu")
        and vision.hidden_act == "gelu_pytorch_tanh"
        and text.rope_parameters["rope_type"] == "default"
        and not (text.attention_bias or text.mlp_bias or config.tie_word_embeddings)
    )
