"""Checking a shape rule against a real call, with full knowledge of the arguments and with parts of it erased."""

import random

from inspector.ir import types
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.runtime.unknown import UNKNOWN, Undecided

ERASURES = (0.0, 0.15, 0.3, 0.3, 0.6, 1.0)
"""For each trial, the chance that any one fact is withheld."""


def described(value):
    """An argument as a rule gets it when everything about it is known."""
    if isinstance(value, Tensor):
        return TensorType(value.dtype, value.sizes)
    return [described(item) for item in value] if isinstance(value, list) else value


def erased(value, forget, is_optional=False):
    if isinstance(value, TensorType):
        sizes = None if forget() else tuple(None if forget() else size for size in value.sizes)
        return TensorType(None if forget() else value.dtype, sizes)
    if value is None or (not is_optional and forget()):
        return value if value is None else UNKNOWN
    return [erased(item, forget) for item in value] if isinstance(value, list) else value


def agrees(claim, result):
    if claim is UNKNOWN:
        return True
    if isinstance(claim, TensorType):
        if not isinstance(result, Tensor):
            return result is None  # PyTorch leaves some results undefined.
        sizes_agree = claim.sizes is None or (
            claim.rank == result.rank and all(c in (None, n) for c, n in zip(claim.sizes, result.sizes, strict=True))
        )
        return sizes_agree and claim.dtype in (None, result.dtype)
    if isinstance(claim, list | tuple):
        return isinstance(result, list | tuple) and len(claim) == len(result) and all(map(agrees, claim, result))
    return claim == result


def audit(operator, known, result, seed=0):
    """What the rule gets wrong, or None. `known` holds the arguments, `described` before the call."""
    if operator.shape is None or operator.targets:
        return None
    chance = random.Random(seed)
    optional = [types.NONE in types.members(argument.type) for argument in operator.schema.arguments]
    for rate in ERASURES:
        given = [
            erased(value, lambda rate=rate: chance.random() < rate, is_optional)
            for value, is_optional in zip(known, optional, strict=True)
        ]
        try:
            claim = operator.shape(given)
        except Undecided:
            continue
        except Exception as error:
            # A rule may trip over what it does not know, but not on a good call of which it knows everything.
            if rate and isinstance(error, ValueError | AttributeError | TypeError):
                continue
            return f"it raises {error!r} on {_shown(given)}"
        if not agrees(claim, result):
            return f"it claims {_shown(claim)} for {result} on {_shown(given)}"
    return None


def _shown(value):
    return f"[{', '.join(map(_shown, value))}]" if isinstance(value, list | tuple) else str(value)
