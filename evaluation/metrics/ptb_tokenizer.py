"""Stanford's PTB tokenizer, with the settings that published caption scores use."""

from collections.abc import Sequence

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from tracecap.evaluation.metrics.java import JARS, JavaError, run_java

# The lexer looks into the next line to decide whether "plan B." ends a sentence. This word after
# every caption says that it does, whatever caption follows, and proves that no line has shifted.
_FENCE = "The"


def tokenize(captions: Sequence[str]) -> list[str]:
    """Each caption as lower-case tokens joined by spaces, without punctuation."""
    jar = JARS / "tokenizer" / STANFORD_CORENLP_3_4_1_JAR
    result = run_java(
        ["-cp", jar, "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"],
        stdin="".join(f"{_one_line(caption)}\n{_FENCE}\n" for caption in captions),
        timeout=120 + len(captions) / 100,
    )
    lines = result.stdout.splitlines()
    if lines[1::2] != [_FENCE.lower()] * len(captions):
        raise JavaError(f"its output does not line up with the {len(captions)} captions given")
    return [
        " ".join(token for token in line.rstrip().split(" ") if token not in PUNCTUATIONS)
        for line in lines[::2]
    ]


def _one_line(caption: str) -> str:
    """Java also ends a line at CR, VT, FF, NEL, U+2028 and U+2029; `split` knows them all."""
    return " ".join(caption.split())
