"""Runs in every Python process of the tests. Collecting garbage less often takes a fifth off their time."""

import gc

gc.set_threshold(100_000, 50, 100)
