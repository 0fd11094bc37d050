"""The errors that users meet. Each message gives the place, the cause and the remedy."""

from collections.abc import Iterable
from importlib import import_module
from types import ModuleType


class ImmucastError(Exception):
    """A failure that the command line prints as one message, without a traceback.

    Examples
    --------
    >>> issubclass(DataError, ImmucastError)
    True
    """


class DataError(ImmucastError, ValueError):
    """An input or option that cannot be used as it is.

    Examples
    --------
    >>> import immucast
    >>> immucast.Settings(repeats=0)
    Traceback (most recent call last):
    immucast.errors.DataError: repeats is 0, but must be from 1 to 10,000.
    """


class ConvergenceError(ImmucastError, ArithmeticError):
    """The solver did not meet the optimality conditions.

    Examples
    --------
    >>> issubclass(ConvergenceError, ArithmeticError)
    True
    """


class ImmucastWarning(UserWarning):
    """A reason why a result may be wrong.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ImmucastWarning)  # Stop at any.
    """


class MissingExtraError(ImmucastError, ImportError):
    """A feature needs an optional dependency."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the {extra!r} extra ({error.name} is not installed). "
            f'Install immucast again with it. In a clone, that is: pip install ".[{extra}]"'
        ) from error


def a_few(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names for a message, and count the others."""
    texts = [str(name) for name in names]
    shown = ", ".join(repr(text) for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Return "1 sample" or "2 samples"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
