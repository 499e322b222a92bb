"""Failures that the user can act on."""


class RollforgeError(Exception):
    """Says what was wrong, where, and what to do. Shown without a traceback, and never retried."""


class NonFiniteError(RollforgeError):
    """The policy produced a NaN or an infinity."""
