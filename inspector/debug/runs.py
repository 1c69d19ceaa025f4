"""Running the positions of a journal, each with its tape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from inspector.debug.graph_diff.lineage import CAPTURE_RULE
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.tape import Moment, Recorder, Tape
from inspector.debug.observing import Observation, observe
from inspector.debug.verdicts import Comparison, Verdict
from inspector.debug.watching import BlockWatcher, TypeWatcher
from inspector.errors import CannotRunError, InspectorError, RunError
from inspector.ir.dtypes import DType
from inspector.ir.graph import CALLS
from inspector.ir.journal import Journal, Status
from inspector.ir.program import Program
from inspector.ir.tensor import Tensor
from inspector.ir.types import TensorType
from inspector.ir.values import walk
from inspector.ir.verifier import verify
from inspector.runtime.interpreter import Hook
from inspector.runtime.running import RunSettings


class ReferenceRaises(InspectorError):
    """The program as loaded raises on these inputs, so there is nothing to compare with."""

    site: tuple[int, ...] | None = None


class Ran(NamedTuple):
    seen: Observation
    tape: Tape


class Runs:
    """Of one journal on one set of inputs. It moves the journal."""

    def __init__(
        self, journal: Journal, arguments: Sequence[Any], settings: RunSettings, evaluator: Evaluator | None = None
    ) -> None:
        self.journal, self.arguments, self.settings = journal, arguments, settings
        self.evaluator = evaluator or Evaluator(settings)
        self.blocks, self.types = BlockWatcher(), TypeWatcher()
        self.borrowed: dict[str, str] = {}
        """The operators that our kernels did not run, each with who did."""
        self._reference: Ran | None = None
        self._declared: list[DType | None] = []

    @property
    def reference(self) -> Ran:
        if self._reference is None:
            self._declared = _declared_dtypes(self.program(0))
            try:
                self._reference = self.run(0, self.arguments, [self.blocks, self.types], None)
            except CannotRunError:
                raise
            except RunError as error:
                refusal = ReferenceRaises(f"the program as loaded raises on these inputs: {error}")
                refusal.site = error.site
                raise refusal from error
        return self._reference

    def candidate(self, position: int, imposed: Mapping[Moment, Any] | None = None) -> Ran | Comparison:
        """What the run shows, or the finding that the program is broken."""
        attributes = self.reference.seen.attributes
        types = TypeWatcher()
        if flaw := self.flaw(position):
            return flaw
        try:
            try:
                ran = self.run(position, self.arguments_at(position), [types], attributes, imposed)
            except RunError:
                # A traced program does not declare its inputs' types, and takes those of its weights.
                if not (narrow := self._type_of_weights(position)):
                    raise
                ran = self.run(position, [_cast(each, narrow) for each in self.arguments], [types], attributes, imposed)
        except CannotRunError:
            raise
        except RunError as error:
            return Comparison(position, Verdict.BROKEN, f"the program raises: {error}", site=error.site)
        if not self.journal.step(position).provisional and not imposed:
            for aspect, contradiction in types.found.items():
                if aspect not in self.types.found:
                    return Comparison(position, Verdict.BROKEN, contradiction.message, site=contradiction.site)
        return ran

    def failure(self, position: int) -> Comparison | None:
        """The finding on a step up to here that failed, and was rolled back."""
        failed = next((step for step in self.journal.steps[:position] if step.status is Status.FAILED), None)
        if failed is None:
            return None
        if failed.rule == CAPTURE_RULE:
            return Comparison(position, Verdict.DIFFERENT, failed.reason)
        site = None if failed.subject is None else (failed.subject,)
        return Comparison(position, Verdict.BROKEN, f"the rewrite failed: {failed.reason}", site=site)

    def flaw(self, position: int) -> Comparison | None:
        program = self.program(position)
        if flaw := verify(program, every_function=any(node.kind in CALLS for node in program.graph.walk())):
            site = (flaw.node.id,) if flaw.node else None
            return Comparison(position, Verdict.BROKEN, f"the program is not well formed: {flaw}", site=site)
        return None

    def run(
        self,
        position: int,
        arguments: Sequence[Any],
        hooks: Sequence[Hook],
        attributes: set[str] | None,
        imposed: Mapping[Moment, Any] | None = None,
        recorder: Recorder | None = None,
    ) -> Ran:
        program = self.program(position)
        recorder = recorder or Recorder(program, self.evaluator, imposed)
        settings = replace(self.settings, executor=recorder)
        seen = observe(program, arguments, settings, [recorder, *hooks], attributes, on_value=recorder.note_result)
        self.borrowed |= seen.borrowed
        return Ran(seen, recorder.tape)

    def program(self, position: int) -> Program:
        self.journal.seek(position)
        return self.journal.program

    def arguments_at(self, position: int) -> Sequence[Any]:
        """A stage that declares a narrower float for an input, as a half-precision twin does, is given that."""
        declared = zip(self.arguments, self._declared, _declared_dtypes(self.program(position)), strict=False)
        narrowed = {
            index: _cast(given, now) for index, (given, before, now) in enumerate(declared) if now and now is not before
        }
        return [narrowed.get(index, given) for index, given in enumerate(self.arguments)]

    def _type_of_weights(self, position: int) -> DType | None:
        """The float type that all weights have now, if they had another."""
        before, now = (
            {
                held.dtype
                for _, held in walk(_held(self.program(at)))
                if isinstance(held, Tensor) and held.dtype.is_floating and held.numel > 1
            }
            for at in (0, position)
        )
        return now.pop() if len(now) == 1 and before and not now & before else None


def _held(program: Program) -> list[Any]:
    """The module and the constants that the entry reads."""
    return [program.root, *(node.attributes.get("value") for node in program.graph.walk())]


def _declared_dtypes(program: Program) -> list[DType | None]:
    return [value.type.dtype if isinstance(value.type, TensorType) else None for value in program.arguments]


def _cast(value: Any, dtype: DType) -> Any:
    if (
        isinstance(value, Tensor)
        and value.dtype.is_floating
        and dtype.is_floating
        and dtype.itemsize < value.dtype.itemsize
    ):
        return Tensor.of(value.array.astype(dtype.numpy), value.device)
    return value
