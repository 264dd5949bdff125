"""`diagnose`, `assert_good_fit` and their report."""

from dataclasses import dataclass, field
from html import escape
from importlib.util import find_spec
from statistics import fmean
from typing import TYPE_CHECKING, Any

from r2check._checks.pictures import picture
from r2check._errors import PoorFit, hide_on_failure
from r2check._inputs.arrays import column_labels
from r2check._inputs.tables import tables
from r2check._metrics.interval import Interval
from r2check._models.fitted import unpack
from r2check._records import Finding, Picture, Record, emit
from r2check._report.message import fit_message
from r2check._settings import Unset, resolve
from r2check._verdict.rules import Limits, Verdict, judge

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__tracebackhide__ = hide_on_failure

_MIN_R2, _MAX_RMSE, _MAX_MISSED_SHARE, _NEGLIGIBLE_R2, _ALPHA = map(
    Unset.of, ("min_r2", "max_rmse", "max_missed_share", "negligible_r2", "alpha")
)
_FIGURES = "n", "r2", "rmse", "missed_share", "detectable_share", "reachable_r2"


@dataclass(frozen=True, eq=False, repr=False)
class FitReport:
    """The verdict on a fit. Its truth value is `passed`, and `str()` is the message.

    `missed_share` is a lower estimate of the share of the squared error that is predictable, and
    0 if none is significant. A smooth fault of `detectable_share` would be caught 80% of the time.
    `findings` are the reasons for a failure; `notes` never fail a fit.

    A target with several columns has a report for each in `outputs`. The figures here are then the
    mean R² and RMSE, and the largest shares.
    """

    passed: bool
    n: int
    r2: float
    rmse: float
    missed_share: float
    detectable_share: float
    reachable_r2: float
    r2_interval: Interval | None
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    name: str = ""
    outputs: tuple["FitReport", ...] = ()
    _verdict: Verdict | None = field(default=None)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        verdict = self._verdict
        if verdict is None:
            failed = [output for output in self.outputs if not output]
            heading = f"{len(self.outputs) - len(failed)} of {len(self.outputs)} outputs pass."
            return "\n\n".join(
                [heading, *(f"Output {o.name!r}. {o}" for o in failed or self.outputs)]
            )
        return fit_message(
            self._figures(),
            self.findings,
            self.notes,
            chart=verdict.places.chart if verdict.places else {},
            advice=verdict.advice,
            searched=verdict.searched,
            has_features=verdict.has_features,
            of_other_rows=verdict.of_other_rows,
        )

    def __repr__(self) -> str:
        return f"<FitReport {self._word()}: R² {self.r2:.4g}, missed share {self.missed_share:.0%}>"

    def plot(self) -> "Figure":
        """Observed against predicted, residuals along the worst axis, and the split of variance."""
        if find_spec("matplotlib") is None:
            raise ModuleNotFoundError("plot() needs matplotlib: install r2check's `report` extra.")
        from r2check._report.figure import figure

        def title(report: FitReport) -> str:
            heading = str(report).partition("\n")[0]
            return f"{report.name}. {heading}" if report.name else heading

        return figure({title(report): report._picture() for report in self.outputs or [self]})

    def _repr_html_(self) -> str:
        text = f"<pre>{escape(str(self))}</pre>"
        if find_spec("jinja2") is None or find_spec("matplotlib") is None:
            return text
        from r2check._report.page import inline_plots

        return text + "".join(inline_plots(report._picture()) for report in self.outputs or [self])

    def _word(self) -> str:
        return "pass" if self.passed else self.findings[0].kind.replace("_", " ")

    def _figures(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _FIGURES}
        if self.r2_interval:
            figures |= {"r2_low": self.r2_interval.low, "r2_high": self.r2_interval.high}
        return figures

    def _picture(self) -> Picture:
        verdict = self._verdict
        return (
            picture(verdict.points, self.r2, self.missed_share, verdict.places) if verdict else {}
        )

    def _record(self) -> Record:
        findings = [vars(f) | {"features": list(f.features)} for f in self.findings]
        details = {"findings": findings, "notes": list(self.notes)}
        return Record(
            "fit", self.passed, self._word(), self.__str__, self.name, self._figures(), details
        )


def _report(verdict: Verdict, name: str) -> FitReport:
    m = verdict.moments
    return FitReport(
        not verdict.findings,
        m.n,
        m.r2,
        m.rmse,
        float(verdict.missed_share),
        float(verdict.detectable_share),
        float(verdict.reachable_r2),
        verdict.interval,
        tuple(verdict.findings),
        tuple(verdict.notes),
        name,
        _verdict=verdict,
    )


def _combined(outputs: list[FitReport]) -> FitReport:
    return FitReport(
        all(outputs),
        outputs[0].n,
        fmean(output.r2 for output in outputs),
        fmean(output.rmse for output in outputs),
        max(output.missed_share for output in outputs),
        max(output.detectable_share for output in outputs),
        fmean(output.reachable_r2 for output in outputs),
        None,
        tuple(finding for output in outputs for finding in output.findings),
        tuple(f"{output.name}: {note}" for output in outputs for note in output.notes),
        outputs=tuple(outputs),
    )


def diagnose(
    y_true: Any,
    y_pred: Any = None,
    *,
    X: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    min_r2: float | None = _MIN_R2,
    max_rmse: float | None = _MAX_RMSE,
    max_missed_share: float | None = _MAX_MISSED_SHARE,
    negligible_r2: float = _NEGLIGIBLE_R2,
    alpha: float = _ALPHA,
) -> FitReport:
    """Judge whether a model is wrong or only noisy. Returns the report and raises nothing.

    Pass observations and predictions; or observations and anything with `predict`, with `X`; or
    a `Fit` or statsmodels results alone. `X` holds features to look along, of any type. `groups`
    marks clustered rows and `time` serial ones.

    A fit fails if missed structure is significant at `alpha`, above `max_missed_share` of the
    squared error (None turns this off) and worth more R² than `negligible_r2`; if it misses
    `min_r2` or `max_rmse`; if, with no `min_r2`, it shows no skill; or with fewer than 8 rows.

    >>> x = list(range(20))
    >>> diagnose([v * v for v in x], [19 * v - 57 for v in x]).passed
    False
    """
    given = {"y_true": y_true, "y_pred": y_pred, "X": X, "sample_weight": sample_weight}
    arguments = unpack(given | {"groups": groups, "time": time})
    sources = tables(arguments)
    limits = Limits(
        resolve("min_r2", min_r2),
        resolve("max_rmse", max_rmse),
        resolve("max_missed_share", max_missed_share),
        resolve("negligible_r2", negligible_r2),
        resolve("alpha", alpha) / len(sources),
    )
    names: list[Any] = [""]
    if len(sources) > 1:
        names = column_labels(arguments["y_true"]) or [f"y[{j}]" for j in range(len(sources))]
    reports = [
        _report(judge(rows, limits), str(name)) for rows, name in zip(sources, names, strict=True)
    ]
    for report in reports:
        emit(report._record(), report._picture)
    return reports[0] if len(reports) == 1 else _combined(reports)


def assert_good_fit(
    y_true: Any,
    y_pred: Any = None,
    *,
    X: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    min_r2: float | None = _MIN_R2,
    max_rmse: float | None = _MAX_RMSE,
    max_missed_share: float | None = _MAX_MISSED_SHARE,
    negligible_r2: float = _NEGLIGIBLE_R2,
    alpha: float = _ALPHA,
) -> FitReport:
    """`diagnose`, but raise `PoorFit` unless the fit passes. Returns the report."""
    report = diagnose(**locals())
    if not report:
        error = PoorFit(str(report))
        error.report = report
        raise error
    return report
