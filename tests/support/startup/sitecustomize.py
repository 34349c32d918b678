"""Runs in every Python process of the tests. They are many and short, and would spend much time collecting garbage."""

import atexit
import gc

gc.set_threshold(100_000, 50, 100)
# A process that ends need not search its heap for garbage.
atexit.register(gc.freeze)
