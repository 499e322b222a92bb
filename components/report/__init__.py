"""Builds a run's report: one HTML file that needs no network and no server."""

from components.report.page import Report, figure, shown_episode

__all__ = ["Report", "figure", "shown_episode"]
