"""Searches: protocols one level up. Their only door to the world is `measure`.

They decide on whole ranges of items, never on the order of arrival or the clock, so a record replays them exactly.
"""
