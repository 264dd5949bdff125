"""Text for a console that cannot show every character."""

import sys

_PLAIN = str.maketrans(
    {"█": "#", "▄": ".", "▀": "'", "─": "-", "│": "|", "−": "-", "≥": ">=", "≤": "<=", "≈": "~"}
    | {"ŷ": "yhat", "ȳ": "ybar", "Σ": "sum ", "√": "sqrt ", "′": "'", "‖": "|", "₁": "1", "₀": "0"}
    | {"α": "alpha", "β": "beta", "κ": "kappa", "ρ": "rho", "σ": "sigma", "λ": "lambda", "μ": "mu"}
    | {"²": "2", "·": "*", "×": "x", "…": "...", "±": "+/-"}
)


def legible(text: str) -> str:
    """The same text, with stand-ins for whatever the console's encoding lacks.

    Given one such character, print() raises, and pytest escapes the whole message.
    """
    encoding = getattr(sys.__stdout__, "encoding", None) or "utf-8"
    lacking = {c for c in set(text) if not c.encode(encoding, "ignore")}
    text = text.translate({ord(c): c.translate(_PLAIN) for c in lacking})
    return text.encode(encoding, "backslashreplace").decode(encoding)
