"""Run laws on a subject: its cases, its trials, and the reduction and wording of a failure."""
