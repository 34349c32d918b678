"""From stored replies to scores, with no network: replay, grading, and the first wrong step."""

from cotscope.scoring.stage import score_study

__all__ = ["score_study"]
