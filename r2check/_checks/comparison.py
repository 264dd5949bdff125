"""`compare` and `assert_no_worse`: a candidate against the current model, row by row."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

from r2check import _options, _settings
from r2check._checks import comparison_text
from r2check._checks.good_fit import output_names
from r2check._errors import CheckFailed, hide_on_failure
from r2check._gates.promotion import Contest, allowed_ratio, contest
from r2check._gates.rivals import Rivals, rivals_of
from r2check._inputs.arrays import ArrayLike, column_labels
from r2check._inputs.sources import Source
from r2check._losses import SQUARED_ERROR, Loss, LossLike, read_loss
from r2check._metrics.moments import SQUARED, moments
from r2check._records import Finding, Record, Result, emit, fail
from r2check._settings import Setting, resolve
from r2check._text import legible

__tracebackhide__ = hide_on_failure


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """A candidate against the current model. Its truth value is `passed`.

    `score` and `old_score` are the RMSE under squared error, and the mean loss under any other.
    `change` is score / old_score − 1, and `low` and `high` are its one-sided 1 − alpha bounds.
    `findings` are the reasons for a failure, and where the candidate lost.

    A target with several columns has a comparison for each in `outputs`. The scores here are then
    their means, and the changes the largest.
    """

    __module__ = "r2check"

    passed: bool
    n: int
    loss: str
    score: float
    old_score: float
    rmse: float
    old_rmse: float
    change: float
    low: float
    high: float
    findings: tuple[Finding, ...] = ()
    name: str = ""
    outputs: tuple["Comparison", ...] = ()
    _message: str | Callable[[], str] = field(default="", repr=False)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return legible(self._text())

    def _text(self) -> str:
        return self._message() if callable(self._message) else self._message


def compare(
    y_true: ArrayLike,
    y_new: ArrayLike,
    y_old: ArrayLike,
    *,
    X: ArrayLike | None = None,
    by: ArrayLike | str | None = None,
    loss: LossLike | Setting = _settings.LOSS,
    margin: float = 0.02,
    alpha: float = 0.025,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
) -> Comparison:
    """Judge whether new predictions are worse than old ones. Returns the result and raises nothing.

    The candidate fails if its RMSE, or its mean `loss`, is above the old one by more than `margin`,
    beyond chance: one that is exactly at the margin fails about `alpha` of the time. It also fails
    if it loses more than 25 times `margin` of the old R², as a constant can on a noisy target. A
    negative margin demands a gain, which must also show beyond chance.

    - `by` holds each segment to the margin too, within the same `alpha`. It is one column or
      several, or their names in `X`.
    - `X` lets a failure say along which features the models differ.
    - `groups` marks rows that share noise, and `time` rows whose noise is serial. They excuse at
      most twice the RMSE, or four times another loss.

    Errors are paired by row, so noise that both models share cancels. A pass is not proof: `.high`
    is how much worse the candidate could still be. With fewer than 8 rows, the margin alone
    decides.

    >>> y = [1, 2, 3, 4, 5, 6, 7, 8]
    >>> result = compare(y, [v + 2 for v in y], [v + 1 for v in y])
    >>> result.passed, result.change
    (False, 1.0)
    """
    margin, alpha = _options.finite(margin, "margin", -0.999), _options.probability(alpha, "alpha")
    chosen = read_loss(resolve("loss", loss))
    arguments = {"y_true": y_true, "y_new": y_new, "y_old": y_old, "sample_weight": sample_weight}
    sources = rivals_of(arguments | {"X": X, "by": _columns(by, X), "groups": groups, "time": time})
    needs_table = not (by is None and groups is None and time is None)
    results = []
    for rows, name in zip(sources, output_names(y_true, len(sources)), strict=True):
        found = contest(rows, chosen, margin, alpha / len(sources), needs_table)
        results.append(_concluded(found, rows, margin, name, has_features=X is not None))
    return results[0] if len(results) == 1 else _combined(results)


def assert_no_worse(
    y_true: ArrayLike,
    y_new: ArrayLike,
    y_old: ArrayLike,
    *,
    X: ArrayLike | None = None,
    by: ArrayLike | str | None = None,
    loss: LossLike | Setting = _settings.LOSS,
    margin: float = 0.02,
    alpha: float = 0.025,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
) -> Comparison:
    """Raise `CheckFailed` if the new error is above the old by more than `margin`, beyond chance.

    The arguments and the rules are those of `compare`. Returns the comparison.

    >>> y = [1, 2, 3, 4, 5, 6, 7, 8]
    >>> assert_no_worse(y, [v + 1 for v in y], [v + 2 for v in y]).change
    -0.5
    """
    result = compare(**locals())
    if not result:
        fail(CheckFailed, result._text(), result)
    return result


def _columns(by: Any, X: Any) -> Any:
    """`by` as columns. A list of text is one of names if X has them all, and else one of labels."""
    if (
        isinstance(by, list | tuple)
        and by
        and all(hasattr(c, "__len__") and not isinstance(c, str) for c in by)
    ):
        return {getattr(column, "name", None) or f"by[{k}]": column for k, column in enumerate(by)}
    labels = column_labels(X) or []
    if isinstance(by, str) or (
        isinstance(by, list | tuple)
        and len(by) <= max(len(labels), 3)
        and all(isinstance(name, str) for name in by)
    ):
        names: Sequence[str] = [by] if isinstance(by, str) else by
        if absent := [name for name in names if name not in labels]:
            raise ValueError(
                f"by names {absent[0]!r}, which is not a column of X. Pass X= with it, or the"
                " column itself."
            )
        return {name: X[name] for name in names}
    return by


def _change(loss: Loss, ratio: float) -> float:
    return (math.sqrt(ratio) if loss == SQUARED_ERROR else ratio) - 1


def _concluded(
    found: Contest, rows: Source[Rivals], margin: float, name: str, has_features: bool
) -> Comparison:
    scoring, m = found.scoring, found.moments
    loss, score = scoring.loss, scoring.score(found.new)
    is_plain = loss == SQUARED_ERROR and not scoring.floor
    rmse = score if is_plain else moments(rows.map(lambda rivals: rivals.new), SQUARED).rmse
    scores = (rmse, m.rmse) if loss == SQUARED_ERROR else (score, scoring.score(found.old))
    changes = (_change(loss, ratio) for ratio in (found.ratio, found.low, found.high))
    figures = dict(
        zip(
            ("score", "old_score", "rmse", "old_rmse", "change", "low", "high"),
            (*scores, rmse, m.rmse, *changes),
            strict=True,
        )
    )
    findings, notes = comparison_text.reasons(found, rows, figures, margin, has_features)
    message = partial(
        comparison_text.message, findings, notes, figures | {"n": m.n}, loss.score, margin
    )
    word = (
        "worse"
        if findings
        else "pass"
        if found.high <= allowed_ratio(loss, margin)
        else "pass (unsure)"
    )
    details = {"loss": loss.name, "findings": [finding.to_dict() for finding in findings]}
    record = Record("comparison", found.passed, word, message, name, {**figures, "n": m.n}, details)
    emit(record, partial(comparison_text.picture, found, rows, findings))
    return Comparison(
        found.passed,
        m.n,
        loss.name,
        **figures,
        findings=findings,
        name=name,
        outputs=(),
        _message=message,
    )


def _combined(outputs: list[Comparison]) -> Comparison:
    failed = [each for each in outputs if not each]
    texts = [f"Output {each.name!r}. {each._text()}" for each in failed or outputs]
    figures = {
        name: fmean(getattr(each, name) for each in outputs)
        for name in ("score", "old_score", "rmse", "old_rmse")
    }
    figures |= {
        name: max(getattr(each, name) for each in outputs) for name in ("change", "low", "high")
    }
    return Comparison(
        not failed,
        outputs[0].n,
        outputs[0].loss,
        **figures,
        findings=tuple(finding for each in outputs for finding in each.findings),
        name="",
        outputs=tuple(outputs),
        _message="\n\n".join(
            [f"{len(outputs) - len(failed)} of {len(outputs)} outputs pass.", *texts]
        ),
    )
