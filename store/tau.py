"""τ is given in seconds and kept in whole milliseconds, since 1.2 // 0.4 is 2.0 in floats."""

import math

from tracecap.errors import TracecapError

_LONGEST = 86_400


def milliseconds(tau: float) -> int:
    if not (0.001 <= tau <= _LONGEST and math.isclose(tau * 1000, round(tau * 1000), abs_tol=1e-6)):
        raise TracecapError(
            f"τ = {tau:g} s is not a positive, whole number of milliseconds, of at most a day. "
            "Give it in seconds, such as 0.4."
        )
    return round(tau * 1000)
