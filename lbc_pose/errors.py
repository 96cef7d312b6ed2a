"""The error that users are meant to see."""


class InputError(Exception):
    """Bad input. The message is one line that names the cause."""
