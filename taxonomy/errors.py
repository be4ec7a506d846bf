"""The error that every package raises for what a user can put right. It lives in the lowest layer for that reason."""


class UserError(Exception):
    """Its message gives the cause and the remedy; the command line prints it without a traceback."""


class ServiceError(OSError):
    """A service gave no usable answer: no network, an outage, a quota. It says nothing about the name asked for."""
