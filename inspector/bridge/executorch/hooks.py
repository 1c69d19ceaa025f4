"""ExecuTorch's private hooks. Each is probed before use; without one, its changes are cut up with the next one's."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Protocol

import torch
from torch.fx.passes.infra.pass_base import PassBase

from inspector.bridge.patching import patched

Original = Callable[..., Any]


class Listener(Protocol):
    def exported(self, program: Any) -> None:
        """An `ExportedProgram` has been made."""

    def run_pass(self, pass_: Any, module: Any, run: Callable[[], Any]) -> Any: ...

    def to_backend(self, programs: Mapping[str, Any], run: Callable[[], Any]) -> Any:
        """Some methods are partitioned and compiled. `run` gives their new programs."""

    def declined(self, node: Any, reason: str) -> None:
        """A partitioner says why it leaves a node."""

    def partitioned(self, partitioner: Any, tagged: Any) -> None:
        """It has tagged the nodes that it takes, in this program."""

    def preprocess(self, program: Any, run: Callable[[], Any]) -> Any:
        """A back end compiles one partition."""


def is_in_use() -> bool:
    return "executorch.exir" in sys.modules


def is_manager(value: Any) -> bool:
    exir = sys.modules.get("executorch.exir")
    return exir is not None and isinstance(value, exir.EdgeProgramManager | exir.ExecutorchProgramManager)


def is_finished(manager: Any) -> bool:
    return isinstance(manager, _class("", "ExecutorchProgramManager"))


@contextmanager
def announcing(listener: Listener) -> Iterator[None]:
    def exported(original: Original, program: Any, *rest: Any, **keywords: Any) -> None:
        original(program, *rest, **keywords)
        listener.exported(program)

    def run_pass(original: Original, pass_: Any, graph_module: Any, *rest: Any, **keywords: Any) -> Any:
        return listener.run_pass(pass_, graph_module, lambda: original(pass_, graph_module, *rest, **keywords))

    def to_backend(original: Original, *given: Any, **keywords: Any) -> Any:
        programs = getattr(given[0], "method_to_edge_program", None) if given else None
        run = partial(original, *given, **keywords)
        return listener.to_backend(programs, run) if programs else run()

    def preprocess(original: Original, *given: Any, **keywords: Any) -> Any:
        program = given[0] if given else keywords["edge_program"]
        return listener.preprocess(program, partial(original, *given, **keywords))

    def declined(original: Original, why: Any, node: Any, reason: str) -> None:
        original(why, node, reason)
        listener.declined(node, reason)

    def partitioned(original: Original, partitioner: Any, *rest: Any, **keywords: Any) -> Any:
        result = original(partitioner, *rest, **keywords)
        listener.partitioned(partitioner, result.tagged_exported_program)
        return result

    details = _class(".backend.backend_details", "BackendDetails")
    backends = [each for each in details.__subclasses__() if "preprocess" in vars(each)] if details else []
    table: list[tuple[Any, str, Original]] = [
        (torch.export.ExportedProgram, "__init__", exported),
        (PassBase, "__call__", run_pass),
        (sys.modules.get("executorch.exir.program._program"), "to_backend", to_backend),
        (_class(".backend.utils", "WhyNoPartition"), "__call__", declined),
        (_class(".backend.partitioner", "Partitioner"), "__call__", partitioned),
        *((backend, "preprocess", preprocess) for backend in backends),
    ]
    with ExitStack() as stack:
        for owner, name, hook in table:
            if owner is not None:
                stack.enter_context(patched(owner, name, hook))
        yield


def missing_rule(partitioner: Any, node: Any) -> str | None:
    """A partitioner with a table of operators says nothing of one that is not in it."""
    table, name = getattr(partitioner, "target_partitioner_configs", None), getattr(node.target, "__name__", "")
    is_missing = isinstance(table, dict) and not any(name == key or name.endswith(f".{key}") for key in table)
    return "it has no rule for this operator" if is_missing else None


def _class(module: str, name: str) -> Any:
    return getattr(sys.modules.get(f"executorch.exir{module}"), name, None)
