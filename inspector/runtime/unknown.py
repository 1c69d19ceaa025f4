"""What a shape rule gets in place of an argument whose value is not known before the run."""

from typing import Any, NoReturn


class Undecided(Exception):
    """A rule needed something that is not known, so nothing is known of its result."""


class _Unknown:
    """Any use but `is UNKNOWN` raises, so a rule cannot draw a conclusion from it by mistake."""

    def _refuse(self, *_: object) -> NoReturn:
        raise Undecided

    __bool__ = __index__ = __int__ = __float__ = __len__ = __iter__ = __getitem__ = __contains__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __mod__ = __rmod__ = _refuse
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __hash__ = _refuse

    def __repr__(self) -> str:
        return "?"

    def __reduce__(self) -> str:
        return "UNKNOWN"


UNKNOWN: Any = _Unknown()


def known(size: int) -> int | None:
    """An int argument as a size in a type."""
    return None if size is UNKNOWN else size
