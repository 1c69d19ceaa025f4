"""Eager PyTorch as the stage before the captured program, since capture itself can change a result."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from inspector.bridge.capturing import WAYS, Arguments, Captured
from inspector.bridge.values import Exchange
from inspector.debug.compare import Judge
from inspector.debug.graph_diff.lineage import CAPTURE_RULE
from inspector.debug.observing import Observation, observe
from inspector.debug.verdicts import Comparison
from inspector.errors import InspectorError
from inspector.ir.journal import Journal, Status, Step, TensorChange
from inspector.ir.tensor import Tensor
from inspector.runtime.running import Call, Run, RunSettings


def add_eager_stage(
    journal: Journal, model: Any, captured: Captured, arguments: Arguments, settings: RunSettings
) -> None:
    """A pass that has a step, which is then to blame, only if eager PyTorch computes something else."""
    notices = journal.program.notices
    journal.begin_pass("capture")
    try:
        with Judge(journal, journal.program.samples or (), settings) as judge:
            found = judge.against_reference(_observed(model, captured, arguments, judge))
            if not found.verdict.is_bad:
                notices.append("On these inputs it agrees with eager PyTorch.")
            elif captured.how and _runs_as_we_do(captured, arguments, judge):
                journal.record(_failure(found, WAYS[captured.how][0]))
            else:
                notices.append(f"Our kernels do not compute what PyTorch does: in eager PyTorch, {found.reason}.")
    except InspectorError as error:
        notices.append(f"It was not compared with eager PyTorch, as {error}.")


def _observed(model: Any, captured: Captured, arguments: Arguments, judge: Judge) -> Observation:
    """What calling a copy of the model in PyTorch shows, in the terms in which our own runs are observed."""

    def run(_: Any, __: Any, settings: RunSettings, ___: Any, after_call: Callable[[Call, None], None]) -> Run:
        exchange = Exchange()
        with torch.random.fork_rng(devices=[]), torch.no_grad(), torch.jit.optimized_execution(False):
            random_state = torch.get_rng_state()
            for _ in range(settings.calls):
                given = arguments.copied()
                try:
                    results = _plain(instance(*given.positional, **given.named))
                except Exception as error:
                    raise InspectorError(f"that raises {type(error).__name__}: {error}") from error
                exchange.next_stage()
                after_call(Call([exchange.ours(results)], exchange.ours(captured.line_up(given))), None)
            if not torch.equal(random_state, torch.get_rng_state()):
                raise InspectorError("it draws random numbers")
        return Run([], None, [])

    instance = copy.deepcopy(model) if isinstance(model, torch.nn.Module) else model
    return observe(judge.journal.program, judge.arguments, judge.settings, attributes=(), runner=run)


def _plain(results: Any) -> Any:
    """A class of the user's becomes a tuple, as it does in an exported program."""
    if isinstance(results, dict | list | tuple) or pytree.tree_is_leaf(results):
        return results
    return tuple(pytree.tree_leaves(results))


def _runs_as_we_do(captured: Captured, arguments: Arguments, judge: Judge) -> bool:
    """If PyTorch gets our results from the captured form, then it was the capture that changed them."""
    form = captured.form.module() if isinstance(captured.form, torch.export.ExportedProgram) else captured.form
    return not judge.against_reference(_observed(form, captured, arguments, judge)).verdict.is_bad


def _failure(found: Comparison, way: str) -> Step:
    bad = [pair for pair in found.pairs if pair.verdict.is_bad]
    # The captured program is the reference of the comparison, so eager's values are its second side.
    tensors: Sequence[TensorChange] = [
        TensorChange(pair.name, pair.optimized, pair.eager)
        for pair in bad
        if isinstance(pair.eager, Tensor) and isinstance(pair.optimized, Tensor)
    ]
    reason = f"capturing the model with {way} changed what it computes: in eager PyTorch, {found.reason}"
    return Step(CAPTURE_RULE, "eager against captured", reason, status=Status.FAILED, tensors=tuple(tensors))
