"""Recording a run as terms."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from inspector.analysis.effects import hidden_writes, is_opaque, is_random, moves_elements
from inspector.debug.local.evaluator import Evaluator
from inspector.debug.local.operations import Call, Overwrite, Pick, View, produced
from inspector.debug.local.reuse import LARGE, Reuse
from inspector.debug.local.terms import Term
from inspector.debug.observing import Place
from inspector.ir.dtypes import DType
from inspector.ir.graph import STRUCTURAL, Node, Site, Value
from inspector.ir.program import Program
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.values import Forker, Object, tensors_in
from inspector.runtime.context import Context
from inspector.runtime.executor import Executor
from inspector.runtime.planned import plan_of
from inspector.runtime.running import leaves
from inspector.runtime.structure import Results

MOST_TERMS = 100_000

_READERS = (
    "item _local_scalar_dense Bool Int Float IntImplicit FloatImplicit ScalarImplicit equal allclose is_nonzero "
    "_choose_qparams_per_tensor"
)
_READING_NUMBERS = frozenset({*(f"aten::{name}" for name in _READERS.split()), "prim::tolist"})
_READING_STORAGE = frozenset(
    {"as_strided", "as_strided_copy", "as_strided_scatter", "resize", "resize_as", "_reshape_alias"}
)
"""These reach elements outside their operand, of which a term knows nothing."""


class Moment(NamedTuple):
    """One of the things that a node produced, on one of its visits."""

    site: Site
    visit: int
    position: int


@dataclass(eq=False)
class Tape:
    """One run of one program."""

    moments: dict[Term, list[Moment]] = field(default_factory=dict)
    """Every term, in the order of the run, with when it was computed."""
    inputs: list[Term] = field(default_factory=list)
    results: dict[Place, Term] = field(default_factory=dict)
    choices: dict[Term, Any] = field(default_factory=dict)
    """The flags and counts that came from data and steered the run, each with the value that it went on with."""
    values: dict[Site, list[Term]] = field(default_factory=dict)
    """For each value of the program, what it was on each visit."""
    is_whole: bool = True

    def site(self, term: Term) -> Site | None:
        moments = self.moments.get(term)
        return moments[0].site if moments else None


class Recorder(Executor):
    """A hook that writes a tape. As the run's executor, it also skips the operators that an earlier run had.

    `imposed` has the results to go on with in place of the run's own.
    """

    def __init__(self, program: Program, evaluator: Evaluator, imposed: Mapping[Moment, Any] | None = None) -> None:
        super().__init__(evaluator.settings.executor.kernels, evaluator.settings.executor.fallback)
        self.tape = Tape()
        self._terms = evaluator.terms
        self._imposed = imposed or {}
        # A planned buffer and borrowed kernels can write where no schema says so.
        self._reuse = None if imposed or plan_of(program) or self.borrowed(program) else Reuse(evaluator)
        self._tensors: WeakKeyDictionary[Tensor | Object, tuple[Term, int]] = WeakKeyDictionary()
        """With how many of the writes to its storage the term has taken in."""
        self._writes: WeakKeyDictionary[Storage, list[tuple[Term, View]]] = WeakKeyDictionary()
        self._floats: dict[int, tuple[Term, float]] = {}
        self._integers: dict[Value, tuple[Term, int]] = {}
        self._calls: dict[Node, Call] = {}
        self._visits: Counter[Site] = Counter()
        self._generator: Any = None
        self._autocast: tuple[tuple[str, DType], ...] = ()

    def evaluate(self, node: Node, arguments: Sequence[Any], context: Context) -> Results:
        self._generator = context.random.bit_generator.state if is_random(node) else None
        self._autocast = tuple(context.autocast.items())
        if is_opaque(node) or _name(node) in _READING_STORAGE:
            self._reuse = None
        if node.schema and "inplace_view" in node.schema.tags and self.tape.is_whole:
            self._arguments(node, arguments)  # Earlier writes are taken in while the strides are still the old ones.
        is_plain = node.schema and len(node.outputs) == 1 and not (self._generator or self._autocast)
        if self._reuse and self.tape.is_whole and is_plain and node.schema and not moves_elements(node.schema):
            tensors = tensors_in(list(arguments))
            if any(each.numel >= LARGE for each in tensors) and all(each in self._tensors for each in tensors):
                call = self._call(node, arguments)
                term = self._terms.find(call, self._arguments(node, arguments))
                if result := self._reuse.result(term, arguments, call.written):
                    return (result,)
        return super().evaluate(node, arguments, context)

    def __call__(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results | None:
        if not self.tape.is_whole:
            return None
        if node.kind == "prim::Param" and len(site) == 1 and node.parent is None:
            self.tape.inputs += [self._term(tensor, is_fixed=False) for tensor in tensors_in(list(results))]
        elif node.kind in ("prim::Constant", "prim::GetAttr"):
            for held in leaves(list(results)):
                if _is_data(held):
                    self._term(held, is_fixed=True)
            return None
        elif node.kind not in STRUCTURAL and not node.blocks and not (node.schema and moves_elements(node.schema)):
            results = self._record(site, node, arguments, results)
        for output, result in zip(node.outputs, results, strict=True):
            if term := self._term_of_number(output, result):
                self.tape.values.setdefault((*site[:-1], output.id), []).append(term)
        self.tape.is_whole = len(self.tape.moments) + len(self._visits) < MOST_TERMS
        return results

    def note_result(self, place: Place, value: Any) -> None:
        if self.tape.is_whole and (term := self._term_of_number(None, value)):
            self.tape.results[place] = term
            if self._reuse and isinstance(value, Tensor):
                self._reuse.keep_result(value)

    def _record(self, site: Site, node: Node, arguments: Sequence[Any], results: Results) -> Results:
        call = self._call(node, arguments)
        made = produced(results, [arguments[position] for position in call.written])
        if not any(map(_is_data, made)):
            reads_data = node.kind in _READING_NUMBERS
            if not made or not (reads_data or any(map(self._number_term, node.inputs, arguments))):
                return results
        elif not call.written and all(_is_data(each) and each in self._tensors for each in made):
            return results  # It handed on what it was given.
        if self._autocast:
            call = replace(call, autocast=self._autocast)
        if self._generator:
            call = replace(call, draw=self._generator["state"]["state"], generator=self._generator)
        whole = self._terms.make(call, self._arguments(node, arguments))
        visit = self._visits[site]
        self._visits[site] += 1
        written = tensors_in([arguments[position] for position in call.written])
        if len(made) > 1:
            self.tape.moments.setdefault(whole, []).append(Moment(site, visit, -1))
        for position, value in enumerate(made):
            term, moment = (
                self._terms.make(Pick(position), [whole]) if len(made) > 1 else whole,
                Moment(site, visit, position),
            )
            self.tape.moments.setdefault(term, []).append(moment)
            term.describe(value)
            if moment in self._imposed:
                value, results = _imposed(value, self._imposed[moment], results, any(value is each for each in written))
            if isinstance(value, Tensor):
                is_written = value in written and not (node.schema and "inplace_view" in node.schema.tags)
                if is_written:
                    self._writes.setdefault(value.storage, []).append((term, View.of(value)))
                if self._reuse and (is_written or not written):
                    self._reuse.note(term, value, arguments, is_written)
            self._track(term, value, node.outputs[position] if len(made) == len(node.outputs) else None)
        return results

    def _track(self, term: Term, value: Any, output: Value | None) -> None:
        if _is_data(value):
            self._tensors[value] = term, len(self._writes.get(value.storage, ())) if isinstance(value, Tensor) else 0
        elif isinstance(value, float):
            self._floats[id(value)] = term, value
        elif isinstance(value, int):
            if output:
                self._integers[output] = term, value
            if not output or any(user.schema is None or moves_elements(user.schema) for user in output.users):
                self.tape.choices[term] = value

    def _call(self, node: Node, arguments: Sequence[Any]) -> Call:
        if node not in self._calls or hidden_writes(node):
            self._calls[node] = _call_of(node, arguments)
        return self._calls[node]

    def _arguments(self, node: Node, arguments: Sequence[Any]) -> list[Any]:
        return [self._argument(value, argument) for value, argument in zip(node.inputs, arguments, strict=True)]

    def _argument(self, value: Value | None, argument: Any) -> Any:
        if type(argument) in (list, tuple):
            return type(argument)(self._argument(None, item) for item in argument)
        return (
            self._term(argument, is_fixed=False)
            if _is_data(argument)
            else self._number_term(value, argument) or argument
        )

    def _term_of_number(self, value: Value | None, held: Any) -> Term | None:
        return self._term(held, is_fixed=False) if isinstance(held, Tensor) else self._number_term(value, held)

    def _number_term(self, value: Value | None, number: Any) -> Term | None:
        """Only numbers that were read from a tensor have one."""
        known = self._floats.get(id(number)) or (value and self._integers.get(value))
        return known[0] if known and known[1] is number else None

    def _term(self, data: Tensor | Object, is_fixed: bool) -> Term:
        """What a tensor holds now. One that is seen for the first time is a leaf."""
        writes = self._writes.get(data.storage, []) if isinstance(data, Tensor) else []
        term, taken_in = self._tensors.get(data) or (None, len(writes))
        if term is None:
            term = self._terms.leaf(data, is_fixed)
            self.tape.moments.setdefault(term, [])
        elif taken_in == len(writes):
            return term
        for write, view in writes[taken_in:]:
            assert isinstance(data, Tensor) and term.layout is not None
            layout = term.layout
            if write.dtype is not layout.dtype:
                self._reuse = None
            term = self._terms.make(Overwrite(View(data.offset, layout.sizes, data.strides), view), [term, write])
            term.layout = term.layout or layout
            self.tape.moments.setdefault(term, [])
        self._tensors[data] = term, len(writes)
        return term


def _is_data(value: Any) -> bool:
    return isinstance(value, Tensor) or (isinstance(value, Object) and value.is_native)


def _name(node: Node) -> str:
    return node.kind.partition("::")[2].removesuffix("_")


def _call_of(node: Node, arguments: Sequence[Any]) -> Call:
    schema = node.schema
    if schema is None or is_opaque(node):
        written = [position for position, argument in enumerate(arguments) if tensors_in([argument])]
    else:
        written = [position for position, argument in enumerate(schema.arguments) if argument.is_written]
        switches = (
            arguments[schema.positions[name]] for name in ("training", "use_input_stats") if name in schema.positions
        )
        if hidden_writes(node) and any(switches):
            written += [schema.positions["running_mean"], schema.positions["running_var"]]
    # The journal goes on editing the node.
    return Call(node.kind, schema, "" if schema else repr(node.attributes), tuple(written), copy(node))


def _imposed(own: Any, wanted: Any, results: Results, in_place: bool) -> tuple[Any, Results]:
    if not in_place:
        wanted = Forker()(wanted)
        return wanted, [wanted if result is own else result for result in results]
    if own.sizes == wanted.sizes:
        own.writable()[...] = wanted.array
    return own, results
