"""Every error that a user can cause, and the one kind of warning."""

import logging
import warnings
from collections.abc import Sequence
from contextvars import ContextVar

log = logging.getLogger("visualgebra")
muted = ContextVar("muted", default=False)  # silences `warn` in one thread, where a warning filter would in all


class VisualgebraError(Exception):
    """The base of every error that a user can cause."""


class QueryError(VisualgebraError):
    """A query that cannot be parsed, or that names something the vocabulary cannot supply.

    `span` is the start and end of the mistake in the query's text, and `name` the unknown concept; either may be None.

    >>> from visualgebra import parse
    >>> try:
    ...     parse("a AND OR b")
    ... except QueryError as error:
    ...     print(error.span)
    (6, 8)
    """

    span: tuple[int, int] | None = None
    name: str | None = None


class LimitError(QueryError):
    """A query, normal form or diagram past a stated size limit.

    >>> from visualgebra import parse
    >>> parse("a" * 600_000)
    Traceback (most recent call last):
    visualgebra.errors.LimitError: the query has 600,000 characters, past the length limit of 500,000
    """


class DataError(VisualgebraError):
    """Images, labels or embeddings that cannot be used as they are."""


class StoreError(VisualgebraError):
    """A stored index or model that cannot be read or written."""


class BackboneError(VisualgebraError):
    """A backbone that cannot be loaded, or that does not match an index or a model."""


class VisualgebraWarning(UserWarning):
    """The work went on, but the result may not be what was meant."""


def warn(message: str) -> None:
    """Issue a `VisualgebraWarning`, unless this thread is `muted`."""
    if not muted.get():
        warnings.warn(message, VisualgebraWarning, stacklevel=3)


def require_one_of(name: str, value: object, options: Sequence[object]) -> None:
    """Raise an error that lists the `options`, unless the setting `name` has one of them as its `value`."""
    if value not in options:
        raise VisualgebraError(f"unknown {name} {value!r}: use {', '.join(map(repr, options))}")


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether torch raised `error` because a GPU is full. cuBLAS and MPS have no class of error for that."""
    signs = ("out of memory", "_STATUS_ALLOC_FAILED")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)
