"""Running a finished program in ExecuTorch's own runtime, which is all that can say what a delegate computes."""

from collections.abc import Sequence
from typing import Any

import torch

from inspector.bridge.fx.convention import nested
from inspector.bridge.fx.follower import Follower
from inspector.bridge.fx.signature import RESULT, Argument, Written
from inspector.bridge.values import Exchange, cloned
from inspector.errors import first_line
from inspector.ir.journal import RealRun, Step

RULE = "runtime"


def runtime_step(follower: Follower, manager: Any, method: str) -> Step:
    """What the runtime gives on the sample inputs. If it cannot be asked, the step says why and is not judged."""
    exchange = Exchange()
    arguments = tuple(exchange.ours(list(follower.samples or ())))
    try:
        if follower.samples is None:
            raise ValueError("there are no inputs")
        given = cloned(list(follower.samples))
        outputs = _execute(manager.buffer, method, given)
    except Exception as error:
        why_not = f"ExecuTorch's runtime cannot run it here: {first_line(error)}"
        return Step(RULE, "the real runtime", f"{why_not}.", real=RealRun(arguments, (), (), why_not=why_not))
    results, after = _sorted_out(follower, outputs, given)
    ours = exchange.ours(results)
    real = RealRun(arguments, ours if len(follower.program.graph.results) > 1 else (ours,), tuple(exchange.ours(after)))
    reason = f"ExecuTorch's runtime ran the program of {len(manager.buffer):,} bytes on the sample inputs."
    return Step(RULE, "the real runtime", reason, real=real)


def _execute(buffer: bytes, method: str, arguments: Sequence[Any]) -> list[Any]:
    from executorch.runtime import Runtime

    program = Runtime.get().load_program(buffer)
    outputs = program.load_method(method).execute(arguments)
    # They lie in the method's memory, which goes with it.
    return [each.clone() if isinstance(each, torch.Tensor) else each for each in outputs]


def _sorted_out(follower: Follower, outputs: list[Any], arguments: list[Any]) -> tuple[Any, list[Any]]:
    """The results in their containers, and the arguments as they were left. Mutations come first among the outputs."""
    signature, after = follower.form.signature, list(arguments)
    roles, inputs = list(signature.outputs or [RESULT] * len(outputs)), signature.inputs or ()
    written = [inputs[role.position] for role in roles if isinstance(role, Written)]
    count = sum(role is RESULT for role in roles)
    mutations, results = outputs[: len(outputs) - count], outputs[len(outputs) - count :]
    targets = written if len(written) == len(mutations) else [each for each in written if isinstance(each, Argument)]
    for target, value in zip(targets, mutations, strict=False):
        if isinstance(target, Argument):
            after[target.index] = value
    return nested(signature.out_spec, iter(results)) if signature.out_spec else tuple(results), after
