"""Scores, their uncertainty, and the checks on an export."""
