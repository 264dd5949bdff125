"""`diagnose` and `assert_good_fit`."""

from collections.abc import Sequence
from numbers import Integral

from r2check import _settings
from r2check._checks.fit_report import FitReport, combined, report_of
from r2check._errors import PoorFit, hide_on_failure
from r2check._inputs.arrays import ArrayLike, column_labels
from r2check._inputs.sources import InMemory
from r2check._inputs.tables import tables
from r2check._inputs.threads import serial_blas
from r2check._losses import LossLike
from r2check._models.fitted import Model, loss_for, unpack
from r2check._records import emit, fail
from r2check._settings import Setting, resolve
from r2check._verdict.decide import Limits
from r2check._verdict.explain.verdict import verdict
from r2check._verdict.pipeline import judge

__tracebackhide__ = hide_on_failure

Accept = Sequence[str | int | tuple[str | int, ...]]


def diagnose(
    y_true: ArrayLike | Model,
    y_pred: ArrayLike | Model | None = None,
    *,
    X: ArrayLike | None = None,
    loss: LossLike | Setting = _settings.LOSS,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    accept: Accept = (),
    min_r2: float | Setting | None = _settings.MIN_R2,
    max_rmse: float | Setting | None = _settings.MAX_RMSE,
    max_missed_share: float | Setting | None = _settings.MAX_MISSED_SHARE,
    max_detectable_share: float | Setting | None = _settings.MAX_DETECTABLE_SHARE,
    negligible_r2: float | Setting = _settings.NEGLIGIBLE_R2,
    alpha: float | Setting = _settings.ALPHA,
) -> FitReport:
    """Judge whether a model is wrong or only noisy. Returns the report and raises nothing.

    Pass observations and predictions; or observations and anything with `predict`, with `X`; or
    a `Fit` or statsmodels results alone.

    - `X` holds features to look along, of any type, whether or not the model uses them.
    - `loss` is what the model was trained for, as in `d2`. statsmodels results bring their own.
    - `sample_weight` holds precisions, importances or exposures. A row of weight 0 is absent.
    - `groups` marks rows that share noise, and `time` rows whose noise is serial.
    - `accept` lists columns, or tuples of columns, whose structure is known and tolerated.

    A fit fails on structure that is significant at `alpha` and material: above `max_missed_share`
    of the loss, or twice that share of the R² within reach or of a total that is never negative.
    Wild predictions fail likewise. Whatever is worth no more R² than `negligible_r2` passes, and
    `max_missed_share=None` turns these rules off. A fit also fails if it misses `min_r2` or
    `max_rmse`; if, with no `min_r2`, it shows no skill; if a fault of `max_detectable_share` could
    go unseen; or if the rows are too few, or too dependent, to settle a large fault.

    >>> x = list(range(20))
    >>> report = diagnose([v * v for v in x], [19 * v - 57 for v in x], X={"x": x})
    >>> report.passed, report.findings[0].features
    (False, ('x',))
    """
    given = {"y_true": y_true, "y_pred": y_pred, "X": X, "sample_weight": sample_weight}
    arguments = unpack(given | {"groups": groups, "time": time})
    sources = tables(arguments)
    limits = Limits(
        loss_for(loss, y_true if y_pred is None else y_pred),
        resolve("min_r2", min_r2),
        resolve("max_rmse", max_rmse),
        resolve("max_missed_share", max_missed_share),
        resolve("max_detectable_share", max_detectable_share),
        resolve("negligible_r2", negligible_r2),
        resolve("alpha", alpha) / len(sources),
        _column_names(accept),
    )
    names = output_names(arguments["y_true"], len(sources))
    reports = []
    for rows, name in zip(sources, names, strict=True):
        with serial_blas(len(rows.part) if isinstance(rows, InMemory) else 0):
            judged = judge(rows, limits)
            reports.append(
                report_of(
                    judged.summary, verdict(judged, rows, limits), limits.loss, name, len(sources)
                )
            )
    for report in reports:
        emit(report._record(), report._picture)
    return reports[0] if len(reports) == 1 else combined(reports)


def assert_good_fit(
    y_true: ArrayLike | Model,
    y_pred: ArrayLike | Model | None = None,
    *,
    X: ArrayLike | None = None,
    loss: LossLike | Setting = _settings.LOSS,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    accept: Accept = (),
    min_r2: float | Setting | None = _settings.MIN_R2,
    max_rmse: float | Setting | None = _settings.MAX_RMSE,
    max_missed_share: float | Setting | None = _settings.MAX_MISSED_SHARE,
    max_detectable_share: float | Setting | None = _settings.MAX_DETECTABLE_SHARE,
    negligible_r2: float | Setting = _settings.NEGLIGIBLE_R2,
    alpha: float | Setting = _settings.ALPHA,
) -> FitReport:
    """Raise `PoorFit` if the model missed structure, and pass if it is only noisy.

    The arguments and the rules are those of `diagnose`. In short, a fit fails if its errors follow
    the prediction or a column of `X`, beyond chance (`alpha`), for more than `max_missed_share` of
    the loss. Returns the report.

    >>> x = list(range(40))
    >>> y = [v + (v * v % 7 - 2) / 2 for v in x]
    >>> assert_good_fit(y, x, min_r2=0.99, max_missed_share=None).n
    40
    """
    report = diagnose(**locals())
    if not report:
        fail(PoorFit, report._message(), report)
    return report


def output_names(y_true: object, count: int) -> list[str]:
    if count == 1:
        return [""]
    return list(map(str, column_labels(y_true) or [f"y[{j}]" for j in range(count)]))


def _column_names(accept: Accept) -> tuple[tuple[str, ...], ...]:
    if isinstance(accept, str) or not hasattr(accept, "__iter__"):
        raise TypeError(f"accept={accept!r} must be a list of columns, such as [{accept!r}].")
    entries = (entry if isinstance(entry, tuple | list) else (entry,) for entry in accept)
    return tuple(
        dict.fromkeys(
            tuple(f"X[{c}]" if isinstance(c, Integral) else str(c) for c in entry)
            for entry in entries
            if entry
        )
    )
