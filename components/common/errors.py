"""Errors that the user can act on."""


class RollforgeError(Exception):
    """Its message says what was wrong, where, and what to do. It is shown without a traceback."""


class NonFiniteError(RollforgeError):
    """The policy produced a NaN or an infinity."""
