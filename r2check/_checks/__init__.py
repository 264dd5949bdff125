"""The assertions that users call. Each reads, judges, records and, on a poor result, raises."""
