"""The one error type that users see."""


class WarplensError(Exception):
    """A failure whose message says what happened and what to do about it."""
