"""The colours that the figures and the report share."""

INK, MUTED, NEUTRAL, FAINT, WHITE = "#1c1f24", "#5f6670", "#8b919a", "#e9ebee", "#ffffff"

# Okabe and Ito's set for colour-blind readers, with indigo for its black, which photographs hide.
SENTENCES = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#f0e442")


def colour_of(sentence: int) -> str:
    """Grey for -1, which is no sentence. The colours repeat, so figures number sentences too."""
    return NEUTRAL if sentence < 0 else SENTENCES[sentence % len(SENTENCES)]
