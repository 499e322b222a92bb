"""Builds a run's report: one HTML file that needs no network and no server.

Only what a terminal also needs is exported here, so that importing it is quick. `page.Report`
renders the page.
"""

from components.report.scores import MEAN_OF_PARTS, figure, score_rows
from components.report.verdict import verdict

__all__ = ["MEAN_OF_PARTS", "figure", "score_rows", "verdict"]
