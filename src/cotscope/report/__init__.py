"""Tables, figures and the web page, from what the score stage wrote and nothing else."""

from cotscope.report.stage import write_reports

__all__ = ["write_reports"]
