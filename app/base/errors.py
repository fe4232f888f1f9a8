"""Failures that a caller can act on. Each message names the cause and the remedy."""

from collections.abc import Iterator

FieldPath = tuple[str, ...]


class DomainError(Exception):
    """Base of every error that is safe to show to the caller."""


class Unreadable(DomainError):
    """The body cannot be parsed."""


class Unauthenticated(DomainError):
    """The credential is missing or wrong."""


class Forbidden(DomainError):
    """The caller is known, and may not do this."""


class NotFound(DomainError):
    """The thing named does not exist."""


class Conflict(DomainError):
    """The thing is not in a state that allows this."""


class TooLarge(DomainError):
    """The input is past a stated limit."""


class Throttled(DomainError):
    """The caller has tried too often."""


class Unavailable(DomainError):
    """Tocsin cannot do this just now; trying again is safe."""


class UnreadableConfig(Unavailable):
    """The request needs a stored item that no longer validates. It works once that is fixed."""


class Invalid(DomainError):
    """The input is well formed, and one of its values cannot be used."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem

    def __reduce__(self) -> tuple[object, ...]:
        """So that it can come back from another process."""
        return type(self), (self.field, self.problem)


class CannotStart(DomainError):
    """A process cannot start until the operator fixes something."""


def each_error(errors: object, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    """Flattens errors that are nested by field, as marshmallow and the API give them."""
    if isinstance(errors, dict):
        for key, inner in errors.items():
            yield from each_error(inner, path if key == "_schema" else (*path, str(key)))
    elif isinstance(errors, list):
        for inner in errors:
            yield from each_error(inner, path)
    else:
        yield path, str(errors)
