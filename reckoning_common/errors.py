"""The one exception that users are meant to see."""


class ReckoningError(Exception):
    """Bad input or set-up. The message is one line and names the cause."""
