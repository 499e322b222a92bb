"""Scores models, gives the scores' confidence intervals, and validates exports."""
