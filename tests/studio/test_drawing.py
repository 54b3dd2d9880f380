"""How the studio paces and spells a drawing, with no server."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tracecap import Caption, Word
from tracecap.pipeline.stages.windows import cut_windows
from tracecap.studio import drawing


@given(
    st.lists(st.integers(0, 300_000), min_size=1, max_size=30),
    st.integers(100, 1200),
    st.sampled_from([125, 400]),
)
def test_pacing_a_trace_is_the_same_as_changing_tau(times, tau_ms, run_tau_ms):
    x = np.linspace(0, 1, len(times), dtype=np.float32)
    t = np.sort(times).astype(np.int32)
    stroke = [drawing.Point(a, a, b / 1000) for a, b in zip(x.tolist(), t.tolist(), strict=True)]
    [paced] = drawing.paced([stroke, []], tau_ms, run_tau_ms)
    paced_t = np.rint([1000 * point["t"] for point in paced]).astype(np.int32)
    assert np.array_equal(cut_windows(x, x, paced_t, run_tau_ms), cut_windows(x, x, t, tau_ms))


@pytest.mark.parametrize("text", ["", "i see ( a t-shirt ) , here . then ß ! ßo", "猫 が 。 a"])
def test_spellings_add_up_to_the_text(text):
    words = [Word(token, 0, 0, (0, 0, 1, 1), None) for token in text.split()]
    spelt = (caption := Caption(words, np.empty(0), np.empty(0))).spellings
    assert (len(spelt), "".join(spelt)) == (len(words), caption.text)
