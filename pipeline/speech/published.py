"""Which models hear the speech. Importing this imports no torch."""

from tracecap.errors import TracecapError
from tracecap.files.hub import ModelFiles, find_model

DEFAULT = "openai/whisper-base"
LETTERS = "facebook/wav2vec2-base-960h"
_REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    LETTERS: "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
}


def whisper_files(name: str) -> ModelFiles:
    files = find_model(name, _REVISIONS.get(name))
    if (kind := files.config.get("model_type")) != "whisper":
        raise TracecapError(f"{name} is of the type {kind!r}. Give a Whisper, such as {DEFAULT}.")
    return files


def letter_files() -> ModelFiles:
    return find_model(LETTERS, _REVISIONS[LETTERS])
