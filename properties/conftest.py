import tests.conftest  # noqa: F401  (the same seeded profile)
