"""Filters. Each returns the rows of `turns` that are kept, in order."""

from components.filters.groups import keep_all, select_groups

__all__ = ["keep_all", "select_groups"]
