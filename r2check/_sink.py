"""Where records go. Apart from `_records`, so that listening costs a pytest run nothing."""

from collections.abc import Callable
from typing import Any

# Each takes a record, and a function that makes its picture in case one is wanted. This is a
# plain list, not a ContextVar, so that threads that a test starts can see it.
listeners: list[Callable[[Any, Any], None]] = []
