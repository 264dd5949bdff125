"""What a reader should know beside the verdict, and the likely causes of a failure."""

from collections.abc import Iterator

from r2check._metrics.moments import Moments
from r2check._verdict.layout import Layout
from r2check._verdict.look import Look, Outliers
from r2check._verdict.probes import tables
from r2check._verdict.probes.grids import crossed_axes
from r2check._verdict.probes.products import MOST_IN_TRIPLES, MOST_PAIRED
from r2check._verdict.survey import Survey
from r2check._verdict.tally import Tally

# One row rests the fit on itself if it holds this share of the predictions' variance.
_LEVERAGE = 0.6
# Twice the log likelihood ratio at which the swapped order is clearly the better account.
_SWAP_EVIDENCE = 12
# A part of the error is named as a cause if it is this share of what was missed.
_MAIN_CAUSE = 0.4
_TRAINING_R2, _TRAINING_TILT = 0.7, 0.08
_FEW_GROUPS = 20


def about_rows(found: Survey, outliers: Outliers | None) -> Iterator[str]:
    m, pred = found.moments, found.profiles[0].values
    if outliers:
        count = len(outliers.rows)
        listed = ", ".join(map(str, outliers.rows[:5])) + (", ..." if count > 5 else "")
        subject = (
            f"One outlier (row {listed}) holds"
            if count == 1
            else f"{count} outliers (rows {listed}) hold"
        )
        yield f"{subject} {outliers.share:.0%} of the squared error."
    if isinstance(pred, Tally) and m.p.ss and m.n > 4:
        far = max(pred.lowest, pred.knots[-1], key=lambda value: abs(value / m.unit - m.p.mean))
        alone = pred.counts[0 if far == pred.lowest else -1] == 1 or not pred.exact
        if alone and m.weight / m.n * (far / m.unit - m.p.mean) ** 2 > _LEVERAGE * m.p.ss:
            yield (
                f"The fit rests on one leverage point: the row predicted at {far:.4g} holds most "
                "of the predictions' variance, so R² says little about the others."
            )
    if looks_swapped(m):
        yield (
            "y_true and y_pred look swapped: the errors are unrelated to y_true but follow y_pred. "
            "Pass the observations first."
        )
    if found.groups is not None and len(found.groups) < _FEW_GROUPS:
        yield f"With only {len(found.groups)} groups, little can be told from group noise."


def looks_swapped(m: Moments) -> bool:
    """Errors should be unrelated to the predictions. If swapped, they are unrelated to y."""
    if not (m.p.ss and m.e.ss > 1e-9 * m.y.ss and m.correlation > 0):
        return False
    with_pred, with_y = m.pe**2 / m.p.ss / m.e.ss, (m.pe + m.e.ss) ** 2 / m.y.ss / m.e.ss
    if with_y < 1e-14 < 1e-6 < with_pred:
        return True
    n = m.effective_rows
    return n * (with_pred - with_y) > _SWAP_EVIDENCE and with_y < max(9 / n, with_pred / 50)


def about_noise(seen: Look) -> Iterator[str]:
    if unequal := seen.noise.unequal_along:
        name, grows = unequal
        yield f"Unequal variance: the errors {'grow' if grows else 'shrink'} with {name}."
    if skewness := seen.noise.skewness:
        yield f"The errors are skewed (skewness {skewness:.2g})."


def about_search(seen: Look) -> Iterator[str]:
    if correlation := seen.noise.serial_correlation:
        yield f"The errors have serial correlation ({correlation:.2f}), which was allowed for."
    yield from _left_out(seen.layout)


def _left_out(layout: Layout) -> Iterator[str]:
    features = sum(bool(layout.axes[j].column) for j in layout.scored)
    crossed, limits = len(crossed_axes(layout)), []
    if len(layout.scored) > MOST_PAIRED:
        limits.append(f"products of pairs among {MOST_PAIRED}")
    if len(layout.axes) > crossed:
        limits.append(f"regions of pairs among {crossed}")
    if features > MOST_IN_TRIPLES:
        limits.append(f"triples among {MOST_IN_TRIPLES}")
    labels, partners = tables.bounds(layout)
    levelled = len(tables.many_levelled(layout))
    if levelled > labels or (levelled and len(layout.axes) > partners):
        limits.append(f"the levels of {labels} labels against {partners} columns")
    if limits:
        yield (
            "Every column was searched alone. Combinations were left out, except among the columns "
            f"that the prediction follows most closely: {', '.join(limits)}."
        )
    if targets := [profile.name for profile in layout.survey.profiles if profile.is_target]:
        yield f"Left out, because it is y_true itself: {', '.join(targets)}."
    searched = {axis.column for axis in layout.axes}
    profiles = enumerate(layout.survey.profiles)
    ids = [
        p.name
        for j, p in profiles
        if j not in searched and not isinstance(p.values, Tally) and len(p.values) > 1
    ]
    if ids:
        yield f"Left out, because no level has two rows: {', '.join(ids[:5])}."


def likely_causes(seen: Look) -> Iterator[str]:
    m, missed = seen.layout.survey.moments, seen.structure.share
    offset = m.weight * m.e.mean**2 / m.sse
    tilt = m.pe**2 / m.p.ss / m.sse if m.p.ss else 0.0
    slope = 1 + m.pe / m.p.ss if m.p.ss else 1.0
    # A forest pulls its training predictions part of the way towards each row's own noise.
    if slope > 1 and m.r2 > _TRAINING_R2 and tilt > max(_TRAINING_TILT * missed, 20 * offset):
        yield (
            f"The predictions vary too little: y rises {slope:.3g} for each 1 predicted. A forest "
            "or booster looks like this on its training rows, so check held-out ones. Otherwise "
            "suspect too much regularisation."
        )
    elif offset + tilt < _MAIN_CAUSE * missed:
        return
    elif offset > tilt / 4 and m.e.mean * seen.noise.skewness > 0:
        yield (
            "The errors are skewed towards the bias. A model of the median or a quantile does "
            "that, and so does exp() of a model of log y: this check expects the mean."
        )
    elif tilt > offset and slope > 1:
        yield (
            f"The predictions vary too little: y rises {slope:.3g} for each 1 predicted. "
            "Suspect too much regularisation, or a wrong unit."
        )
    elif tilt > offset and not looks_swapped(m):
        yield (
            f"The predictions vary too much: y moves {slope:+.3g} for each 1 predicted. "
            "Suspect overfitting, a wrong unit, or rows out of order."
        )
