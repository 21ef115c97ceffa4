"""Every way that cavity fails. Each message says what went wrong and what to do next."""

from typing import Any


class CavityError(Exception):
    """The base of all our errors."""

    exit_code = 2


class InputError(CavityError, ValueError):
    """Bad or ambiguous input."""


class UnknownVariable(InputError, KeyError):
    """A label that names no variable of the model."""

    __str__ = InputError.__str__


class Infeasible(CavityError):
    """The constraints or the evidence have probability zero."""


class TooLarge(CavityError):
    """The estimated memory or work passes a limit. Raised before allocating."""


class _Unfinished(CavityError):
    exit_code = 3

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class NotConverged(_Unfinished):
    """A method missed its tolerance. `result` holds the last iterate."""


class TasksFailed(_Unfinished):
    """Some tasks of a sweep raised errors. `result` holds the sweep, with the results of all the others."""
