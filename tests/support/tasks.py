"""Groups of the built-in tasks."""

from cotscope.tasks import BUILT_IN

WITH_ONE_INPUT = [name for name in BUILT_IN if name not in ("orders", "hanoi")]
"""Those that give a model an input, and expect one true answer."""
