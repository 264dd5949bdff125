"""Every statistical threshold of the verdict with its reason, and how alpha is spent.

The values were set on the simulations in benchmarks/. A probe's own file says only what it looks
at and how much work it may do.
"""

# --- How alpha is spent --------------------------------------------------------------------------
# A test's level is the product of its shares in the three tables, each of which sums to 1.

# If a few rows are gross outliers, the search runs again without them.
LOOKS = {"all rows": 0.9, "without outliers": 0.1}
# If rows fall into few groups, what varies within them is tested within them.
STRATA = {"overall": 0.5, "within groups": 0.5}
# Between the probes. The first three shares are fixed, so that more columns never hide a gross
# fault. The others divide the rest between those that apply. They move power, never validity.
FIXED_SHARES = {"calibration": 0.17, "recalibration": 0.025, "wild predictions": 0.02}
PROBE_SHARES = {
    "roughness": 0.075,
    "additive": 0.05,
    "all slopes": 0.02,
    "polynomial": 0.24,
    "bends": 0.025,
    "curve": 0.06,
    "range": 0.04,
    "drift": 0.25,
    "wave": 0.07,
    "one level": 0.025,
    "all levels": 0.04,
    "slopes by level": 0.015,
    "product": 0.07,
    "triple product": 0.012,
    "corner": 0.015,
    "surface": 0.022,
    "one cell": 0.003,
    "all cells": 0.003,
}
# Of a probe that looks along one feature at a time, the prediction keeps this part.
PREDICTION_SHARE = 0.2

# --- What can be judged --------------------------------------------------------------------------

LEAST_ROWS = 8
# A target that differs from its commonest value on fewer rows than this cannot show structure.
LEAST_INFORMATIVE_ROWS = 4
# Residuals below this share of y's ordinary spread are a solver's rounding.
EXACT_SPREAD = 3e-5
# Residuals this nearly orthogonal to a feature were fitted on it, on these very rows.
ORTHOGONAL = 1e-7

# --- The model of the noise ----------------------------------------------------------------------

# The scale is fitted to log(|r| + this share of the mean |r|), so that no row is trusted without
# limit. That flattens the fit, which the power undoes.
QUIET, SCALE_POWER = 0.1, 1.15
# The log of the prior odds against a scale that varies.
SCALE_DOUBT = 2.8
# A curve in the prediction is plain from this score statistic, which noise seldom reaches. A lower
# one would fit the scale around chance curves, and so confirm them.
PLAIN_CURVE = 22.0
# It is gross if it predicts this share of the squared error of rows that it did not see, and raises
# the log likelihood by this much, with each row's scale left free.
GROSS_SHARE, GROSS_CURVE = 0.4, 10.0
# Before the data are seen, a feature changes the log of the scale by about this much; and so do
# the prediction's rank, its distance from the middle, and the log of its value.
FEATURE_EFFECT, PREDICTION_EFFECTS = 0.06, (0.4, 0.1, 0.4)
# A row's variance under its loss counts as at least this share of the mean variance.
LEAST_VARIANCE = 0.1
# Where a target is mostly 0, an amount that has not shown up is at least this part of the median.
LEAST_AMOUNT = 0.7
# No event counts as less likely than this share of the variance of a 0/1 target.
LEAST_CHANCE = 0.02
# A count that is not 0 is 1 this often, so a few 1s do not prove that a target is only 0 or 1.
# Such counts may have this many times the variance of events.
COUNT_IS_ONE, COUNT_DISPERSION = 0.6, 2.5
# Weights that correlate with the residuals by this many standard errors follow the outcome.
WEIGHTS_FOLLOW_OUTCOME = 2.5
# Weights count as precisions unless the log likelihood of importances is this much higher.
IMPORTANCE_EVIDENCE = 4.0

# --- The screen ----------------------------------------------------------------------------------

# The screen cuts residuals off at this many standard deviations on 200 rows, and further out on
# more, so that single rows do not fill its list. The tests see them whole.
SCREEN_CUT = 4.0
# A lead is tested if its p-value, over its level, is below this.
WORTH_TESTING = 0.3
# A test function must rest on about two rows, or it is only an outlier.
LEAST_SUPPORT = 1.9
# A family of test functions must leave this share of the rows to estimate the noise.
LEAST_SPARE = 0.3

# --- The score test ------------------------------------------------------------------------------

# The rows on which a test function rests may be louder than the rest by these ratios of variance,
# each with this part of the last one's prior.
LOUDER_BY, LOUDER_DECAY = (0.7, 2, 6, 18, 54, 200, 2000), 0.7
# Or one influential row may be, by these ratios, with this prior for a row of leverage 1.
ONE_LOUDER_BY, ONE_LOUDER_PRIOR = (30.0, 1e3, 1e5), 12.0
# The prior odds of any of that, against equal noise: a floor, plus (so many rows / n)², since few
# rows cannot show it. They rise with the test function's kurtosis, since far and rare
# rows are more often loud.
LOUDER_ODDS, FEW_ROWS = 0.0003, 3.3
# No variance is below the sandwich's by more than this many of its standard errors.
SANDWICH_SLACK = 1.0
# The skewness assumed of noise whose long tail has not shown up; and for a test of the bias, the
# most fragile of all, that and this much more over n. What has shown up counts up to the last,
# which is also assumed once outliers are left out.
ASSUMED_SKEW, ASSUMED_SKEW_OF_BIAS, MOST_SKEW = 0.8, (1.2, 25), 3.0
# The prior chance that a test function rests on rows with a hidden tail of their own.
HIDDEN_TAIL_CHANCE = 0.08
# Errors that support a finding are also tried cut off at this multiple of their mean, which can
# only lower the statistic. That second try counts as this many tests.
SUPPORT_CUT, CUT_PENALTY = 2.2, 3.0
# It is made if the screen's p-value is below the first of these, and the tests' above the second.
PROMISING, SETTLED = 0.05, 1e-9
# Residuals with a kurtosis under this are nearly ± one size. A function that matches their signs
# fits almost exactly, and yet is no more surprising than that run of coin tosses.
TWO_VALUED = 1.3
# Rows that tie with their quantile count against any finding. From this share of the rows, a test
# function is made 0 on most of them, rather than on average.
MANY_TIES = 0.15

# --- Dependent rows ------------------------------------------------------------------------------

# Groups are few if there are at most this many times √n. With more, taking out their means would
# bias the test of a lagged feature (Nickell, 1981), and is not needed.
FEW_GROUPS = 2.0
# Within groups, a fault is weighed against their small number only if it differs between them at
# this level.
UNEQUAL_SLOPES = 0.01
# The skewness assumed of a group's effect.
GROUP_SKEW = 0.7
# An autocorrelation is taken this many standard errors above its estimate.
CAUTION = 1.5
# A longer lag sets the rate of decay if it stands this many standard errors above the first's.
LONG_MEMORY = 1.5
# Memory is taken to last at most this many times the longest lag at which it shows.
MEMORY_REACH = 4
# The prior of each family of spectra for serial noise: AR(1), AR(1) under white noise, the moving
# average of a forecast many steps ahead, and AR(2).
SPECTRA = {"plain": 0.7, "under white noise": 0.15, "overlapping": 0.1, "cyclic": 0.05}
# Each AR(1) remembers this much longer than the last. White noise has these ratios to its variance.
MEMORY_STEP, WHITE_NOISE = 1.35, (0.3, 1.0)
# Under white noise, a memory of more than this share of the series is drift.
LONGEST_HIDDEN = 0.05
HORIZONS = 2, 3, 4, 5, 6, 7, 9, 12, 14, 18, 24, 28
# A cycle in the noise has roots of these sizes, and turns by at least this angle a moment.
CYCLE_ROOTS, SLOWEST_CYCLE = (0.65, 0.8, 0.88, 0.94), 0.2

# --- Outliers and wild predictions ---------------------------------------------------------------

# Outliers are this many RMSEs of the other rows out, and at most this share of the rows.
OUTLYING, MOST_OUTLIERS = 5.0, 0.05
# Beyond one row, at most this share of those that differ from y's commonest value is set aside.
MOST_EVENTS_SET_ASIDE = 0.15
# They dominate if they hold this share of the squared error.
DOMINATING = 0.25
# Errors this many times the next are faulty rows. Without such a gap they may be the noise's own
# long tail, and cutting that off would leave a bias.
GAP = 3.0
# A bias that is this many times what the outliers would cause in a refit is put down to them.
CAUSED_BY_OUTLIERS = 0.25, 2.0
# A prediction is wild only if this part of its error lies beyond the range of y.
BEYOND = 0.3
# A tail is extrapolated from this many of its most extreme values, among at least so many rows.
TAIL_VALUES, LEAST_ROWS_FOR_TAIL = 6, 30

# --- Measuring and deciding ----------------------------------------------------------------------

# Once something is significant, other test functions are measured from this adjusted p-value.
WORTH_MEASURING = 0.1
# Where several fit almost equally, prefer a simple function, and a feature to the prediction.
PER_EXTRA_FEATURE, IF_FITTED, IF_PREDICTION, IF_VAGUE = 0.93, 0.92, 0.9, 0.8
# A part must remove this share of the squared error.
LEAST_GAIN = 2e-5
# The search repeats on what is left while a round removes this share, or while less than this is
# sure to be missed; up to so many times.
WORTH_REPEATING, FAINT, MOST_ROUNDS = 0.5, 0.015, 3
# A fault's dependence on the scale of the noise is refitted, with this much shrinkage. Loud rows
# change that fit by what they show beyond this many standard errors.
RESHAPE_RIDGE, RESHAPE_DOUBT = 0.002, 1.0
# A share fails if it could be above its limit, and is surely above this part of it. Between the
# two lies a zone where either verdict is fair, which keeps a tiny misfit from failing by luck.
SURELY = 0.2
# Structure is also material from this many times the limit, as a share of the R² within reach or
# of a total that is never negative. It must surely be above this part of that.
AGAINST_SIGNAL, SURELY_AGAINST_SIGNAL = 2.0, 0.5
# Without min_r2, predictions must correlate with y at this one-sided level.
SKILL_ALPHA = 0.05
# Among dependent rows, a fault that is not confirmed is inconclusive from these shares of the loss.
# It may have so many parts, and stands out from so many standard errors. A likely one is a
# miscalibration, a wave or a fault within groups; a simple one has one dimension.
DOUBTFUL_SHARES = {
    "likely, and stands out": 0.3,
    "a bend that stands out": 0.6,
    "miscalibration": 0.75,
    "simple": 0.85,
}
DOUBTFUL_PARTS, DOUBTFUL_T = 2, 3.5
# Fewer independent pieces of evidence than this are little.
LITTLE_EVIDENCE = 12.0
# A fault is "detectable" if it is caught this often. The rest say at what part of alpha a typical
# fault is tested, and what the guards cost it in rows and in its statistic.
POWER, TYPICAL_LEVEL, ROWS_LOST, SHAPE_LOSS = 0.8, 0.05, 8, 1.15
# A pass that could have missed a fault of this share is not called a good fit.
WEAK_PASS = 0.3
# An interval may miss this many times its share of rows before that is material.
COVERAGE_SLACK = 1.1
# How `assert_coverage` spends alpha.
COVERAGE_SHARES = {"all rows": 0.3, "one feature": 0.6, "two features": 0.1}

# --- Naming the cause ----------------------------------------------------------------------------

# A feature is named for a fault along the prediction if the errors, cut off at so many standard
# deviations, follow it at this level; and if the log of its p-value is this share of the
# prediction's own. A second one is named from this share of the first's.
SUSPECT_CUT, SUSPECT_ALPHA, SUSPECT_SHARE, RUNNER_UP = 2.0, 0.1, 0.15, 0.7
# A tie at one end is a clip if it has this many times the rows of any other prediction, of which
# there are more than this many; if y lies beyond it by this many standard errors; and if that
# offset is this share of what was missed.
CLIP_TIES, CLIP_VALUES, CLIP_EVIDENCE, CLIP_SHARE = 3, 10, 3.0, 0.3
# A wrong slope is worth stating if it is this share of what was missed.
MAIN_CAUSE = 0.4
# Detail in the predictions that y repeats this strongly was copied from y.
COPIED_SLOPE, COPIED_CORRELATION, COPIED_R2 = 0.3, 0.6, 0.8
# A finding after the first must be this share of all that was missed, apart from the bias.
MINOR, NEGLIGIBLE = 0.1, 0.01
# A bias is only the echo of a region that holds all of it, give or take this share.
ECHO = 0.35
# So that one row does not pass for the worst region, each counts as having this many more.
DOUBTED_ROWS = 2
# One row rests the fit on itself if it holds this share of the predictions' variance.
LEVERAGE = 0.6
# A trait is worth a note from this many standard errors, and if it is also this large.
CLEAR, NOTABLE_SKEW, NOTABLE_SPREAD, NOTABLE_SERIAL = 4.0, 0.75, 0.15, 0.2
# Errors are large from this many times the median one. This share of them must have one level.
LARGE, LEAST_LARGE, SHARED, RARE_LEVEL = 6.0, 5, 0.35, 0.2
# Twice the log likelihood ratio at which the swapped order is clearly the better account.
SWAP_EVIDENCE = 60
