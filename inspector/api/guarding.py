"""Only `InspectorError` comes out of the API."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from inspector.errors import InspectorError, NeedsInputs, first_line

P = ParamSpec("P")
T = TypeVar("T")


def only_our_errors(function: Callable[P, T]) -> Callable[P, T]:
    """Anything else would look like a failed assertion, or like the caller's own fault. It stays as the cause."""

    @wraps(function)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        __tracebackhide__ = True
        try:
            return function(*arguments, **keywords)
        except NeedsInputs as error:
            raise InspectorError(f"{error.problem}: give `inputs`") from None
        except (InspectorError, Warning):
            raise
        except Exception as error:
            if error.__traceback__ and error.__traceback__.tb_next is None:  # The call itself was wrong.
                raise
            raise InspectorError(f"it could not finish: {type(error).__name__}: {first_line(error)}") from error

    return guarded
