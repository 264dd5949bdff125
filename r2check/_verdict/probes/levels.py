"""Offsets that differ between the levels of a label, or of a number with few values."""

from r2check._verdict.probes._base import Form, Leads, Scores, TestFunction, cell_means, offsets


def propose(scores: Scores) -> dict[str, Leads]:
    data = scores.data
    features = [j for j, feature in enumerate(data.features) if feature.has_levels]
    if not features:
        return {}

    def one(row: int, code: int) -> TestFunction:
        inside = data.features[features[row]].codes == code
        return TestFunction(Form.OFFSET, (features[row],), 1.0 * inside)

    def every(row: int) -> TestFunction:
        codes = data.features[features[row]].codes
        return cell_means(Form.OFFSETS, (features[row],), codes, scores)

    tables = [scores.by_code[j] for j in features]
    singly, together = offsets(tables, scores.priors(features), data.n, one, every)
    return {"one level": singly, "all levels": together}
