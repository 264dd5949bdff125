"""Numbers as people write them, and text for a console that cannot show every character."""

import math
import sys

_PLAIN = str.maketrans(
    {"█": "#", "▄": ".", "▀": "'", "─": "-", "│": "|", "−": "-", "≥": ">=", "≤": "<=", "≈": "~"}
    | {"ŷ": "yhat", "ȳ": "ybar", "Σ": "sum ", "√": "sqrt ", "′": "'", "‖": "|", "₁": "1", "₀": "0"}
    | {"α": "alpha", "β": "beta", "κ": "kappa", "ρ": "rho", "σ": "sigma", "λ": "lambda", "μ": "mu"}
    | {"²": "2", "·": "*", "×": "x", "…": "...", "±": "+/-"}
)


def legible(text: str) -> str:
    """The same text, with ASCII for our own signs on a console without Unicode.

    Given one character that it lacks, print() raises, and pytest escapes the whole message.
    """
    encoding = getattr(sys.__stdout__, "encoding", None) or "utf-8"
    if not encoding.lower().startswith("utf"):  # a log is often read in yet another encoding
        text = text.translate(_PLAIN)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def plain(value: float, digits: int = 3) -> str:
    """So many significant digits, as in 22,800 or 0.00314. Only the extreme need an exponent."""
    rounded = float(f"{value:.{digits}g}")
    if not 1e-5 <= abs(rounded) < 1e15:
        return f"{rounded + 0.0:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)
    text = f"{rounded:{'' if rounded % 1 and abs(rounded) < 1e4 else ','}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def change(relative: float, decimals: int = 2) -> str:
    """+3.10%; or, once a percentage is no longer readable, 12 times."""
    if math.isinf(relative):
        return "from an exact fit"
    return f"{relative:+.{decimals}%}" if relative < 9 else f"{plain(1 + relative, 2)} times"
