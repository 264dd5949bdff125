"""Judge a candidate against the current model, and an interval against its level."""
