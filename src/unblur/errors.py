"""The exceptions that the library raises on purpose."""


class InputError(ValueError):
    """A picture, kernel, file or setting cannot be used. The message is one line and says why."""


class Cancelled(Exception):
    """Raise this from a progress callback to stop a run. It reaches the caller unchanged."""
