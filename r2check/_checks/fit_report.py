"""The report of a verdict."""

from dataclasses import dataclass, field
from html import escape
from importlib.util import find_spec
from statistics import fmean
from typing import TYPE_CHECKING, Any

from r2check._losses import Loss
from r2check._metrics.interval import Interval
from r2check._records import Finding, Picture, Record, Result
from r2check._report.message import fit_message
from r2check._text import legible
from r2check._verdict.explain.verdict import Verdict
from r2check._verdict.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURES = "n", "r2", "rmse", "d2", "missed_share", "detectable_share", "reachable_r2", "p_value"


@dataclass(frozen=True, eq=False, repr=False)
class FitReport(Result):
    """The verdict on a fit. Its truth value is `passed`, and `str()` is the message.

    `missed_share` is a lower estimate of the share of the loss that is predictable, and 0 if none
    is significant. A smooth fault of `detectable_share` would be caught 80% of the time. `d2` is
    R² under the `loss`, and `reachable_r2` what `d2` would be with the missed structure mended.
    `p_value` is adjusted for the whole search, so it compares with `alpha`. `findings` are the
    reasons for a failure; `notes` never fail a fit.

    A target with several columns has a report for each in `outputs`. The figures here are then the
    mean scores, the largest shares and the smallest p-value.
    """

    __module__ = "r2check"

    passed: bool
    n: int
    r2: float
    rmse: float
    d2: float
    loss: str
    missed_share: float
    detectable_share: float
    reachable_r2: float
    p_value: float
    r2_interval: Interval | None
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    name: str = ""
    outputs: tuple["FitReport", ...] = ()
    _verdict: Verdict | None = field(default=None)

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return legible(self._message())

    def __repr__(self) -> str:
        return legible(
            f"<FitReport {self._word()}: R² {self.r2:.4g}, missed share {self.missed_share:.0%}>"
        )

    def plot(self) -> "Figure":
        """Observed against predicted, residuals along the worst feature, and the split of the
        loss."""
        from r2check._report import require_plotting

        require_plotting()
        from r2check._report.figure import figure

        def title(report: FitReport) -> str:
            heading = report._message().partition("\n")[0]
            return f"{report.name}. {heading}" if report.name else heading

        return figure({title(report): report._picture() for report in self.outputs or [self]})

    def _repr_html_(self) -> str:
        text = f"<pre>{escape(self._message())}</pre>"
        if find_spec("jinja2") is None or find_spec("matplotlib") is None:
            return text
        from r2check._report.page import inline_plots

        return text + "".join(inline_plots(report._picture()) for report in self.outputs or [self])

    def _message(self) -> str:
        verdict = self._verdict
        if verdict is None:
            failed = [output for output in self.outputs if not output]
            heading = f"{len(self.outputs) - len(failed)} of {len(self.outputs)} outputs pass."
            return "\n\n".join(
                [heading, *(f"Output {o.name!r}. {o._message()}" for o in failed or self.outputs)]
            )
        account = verdict.account
        return fit_message(
            self._figures() | {"loss": self.loss},
            self.findings,
            self.notes,
            summary=verdict.summary,
            chart=account.chart,
            advice=account.advice,
            is_weak=verdict.is_weak,
        )

    def _word(self) -> str:
        if self.findings:
            return self.findings[0].kind.replace("_", " ")
        return "pass (weak)" if self._verdict and self._verdict.is_weak else "pass"

    def _figures(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in _FIGURES}
        if self.r2_interval:
            figures |= {"r2_low": self.r2_interval.low, "r2_high": self.r2_interval.high}
        return figures

    def _picture(self) -> Picture:
        shares = {"r2": self.d2, "missed_share": self.missed_share}
        return self._verdict.account.picture | shares if self._verdict else {}

    def _record(self) -> Record:
        details = {
            "loss": self.loss,
            "findings": [f.to_dict() for f in self.findings],
            "notes": list(self.notes),
        }
        return Record(
            "fit", self.passed, self._word(), self._message, self.name, self._figures(), details
        )


def report_of(summary: Summary, verdict: Verdict, loss: Loss, name: str, outputs: int) -> FitReport:
    """Several outputs share one alpha, which their p-values allow for."""
    m, account = summary.moments, verdict.account
    return FitReport(
        not account.findings,
        m.n,
        m.r2,
        m.rmse,
        summary.d2,
        loss.name,
        float(verdict.missed_share),
        float(verdict.detectable_share),
        float(verdict.reachable),
        min(float(verdict.p_value) * outputs, 1.0),
        verdict.interval,
        tuple(finding.among(outputs) for finding in account.findings),
        account.notes,
        name,
        _verdict=verdict,
    )


def combined(outputs: list[FitReport]) -> FitReport:
    return FitReport(
        all(outputs),
        outputs[0].n,
        fmean(output.r2 for output in outputs),
        fmean(output.rmse for output in outputs),
        fmean(output.d2 for output in outputs),
        outputs[0].loss,
        max(output.missed_share for output in outputs),
        max(output.detectable_share for output in outputs),
        fmean(output.reachable_r2 for output in outputs),
        min(output.p_value for output in outputs),
        None,
        tuple(finding for output in outputs for finding in output.findings),
        tuple(f"{output.name}: {note}" for output in outputs for note in output.notes),
        outputs=tuple(outputs),
    )
