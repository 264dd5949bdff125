"""The probes: every public module here, each with a function `propose`.

`propose` takes the `Scores` and gives `Leads` for each of its tests that applies, under the name
that the test has in the policy's table of shares. A probe is removed by deleting its file.
"""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules

from r2check._verdict.probes._base import Leads, Scores

PROBES: tuple[Callable[[Scores], dict[str, Leads]], ...] = tuple(
    import_module(f"{__name__}.{module.name}").propose
    for module in iter_modules(__path__)
    if not module.name.startswith("_")
)
