"""What an estimator shows of its own objective, through pipelines and wrappers."""

import re
from collections.abc import Iterator
from typing import Any

from r2check._losses import SQUARED_ERROR, LogLoss, Loss, Quantile, Tweedie, read_loss

# By the name of a class or of a family, in lower case.
_LOSSES: dict[str, Loss] = {
    **dict.fromkeys(("poissonregressor", "poisson"), Tweedie(1)),
    **dict.fromkeys(("gammaregressor", "gamma"), Tweedie(2)),
    **dict.fromkeys(("logisticregression", "logit", "binomial", "binomialdistribution"), LogLoss()),
    **dict.fromkeys(("normal", "gaussian"), SQUARED_ERROR),
    "inverse.gaussian": Tweedie(3),
    "tweedie": Tweedie(1.5),
}


def layers(estimator: Any) -> Iterator[Any]:
    """The estimator, and then whatever it hands its fit to."""
    yield estimator
    if steps := getattr(estimator, "steps", None):
        yield from layers(steps[-1][1])
    elif hasattr(estimator, "get_params") and not isinstance(estimator, type):
        inner = [
            v
            for v in estimator.get_params(deep=False).values()
            if hasattr(v, "fit") and hasattr(v, "predict")
        ]
        if len(inner) == 1:
            yield from layers(inner[0])


def parameter(estimator: Any, name: str) -> Any:
    """None if no layer has it."""
    each = (
        _loss(layer) if name == "loss" else getattr(layer, name, None)
        for layer in layers(estimator)
    )
    return next((value for value in each if value is not None), None)


def _loss(estimator: Any) -> Loss | None:
    family = getattr(estimator, "family", None)
    if isinstance(q := getattr(estimator, "quantile", None), float):
        return Quantile(q)
    if isinstance(
        power := getattr(estimator, "power", getattr(family, "power", None)), int | float
    ):
        return read_loss(Tweedie(power))
    if isinstance(family, str) and (stated := re.fullmatch(r"tweedie\s*\((.+)\)", family)):
        return read_loss(Tweedie(float(stated[1])))
    classes = [
        *(estimator if isinstance(estimator, type) else type(estimator)).__mro__,
        type(family),
    ]
    names = [str(family), *(each.__name__ for each in classes)]
    return next((_LOSSES[name.lower()] for name in names if name.lower() in _LOSSES), None)
