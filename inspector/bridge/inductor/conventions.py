"""Every graph of a compilation in the calling convention of Dynamo's, so that any two of them can be compared.

AOT takes writes out of the graph, returns more than the user asked for, and splits forward from backward. What its
runtime does around each call to make up for that is written here as statements.
"""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, cast

import torch

from inspector.bridge.inductor.log import Compilation, GraphCall, Role
from inspector.bridge.inductor.snapshots import (
    OUTPUT,
    Ref,
    Snapshot,
    Statement,
    alias,
    call,
    needed_for,
    placeholders_of,
    results_of,
)

aten = torch.ops.aten


class UnknownConvention(Exception):
    """The graph takes something that Dynamo's graph does not, such as the parts of a tensor subclass."""


def input_keys(compilation: Compilation) -> list[str]:
    """The keys in Dynamo's graph of what a call is given, in order."""
    return [*placeholders_of(compilation.graph), *compilation.held]


def tangent_positions(compilation: Compilation) -> list[int]:
    """The results for which the backward graph takes a gradient."""
    roles = compilation.convention.inputs if compilation.convention else ()
    return [int(role.which or 0) for role in roles if role.kind == "tangent"]


def gradient_positions(compilation: Compilation) -> list[int]:
    """The inputs for which it gives one."""
    roles = compilation.convention.outputs if compilation.convention else ()
    positions = (position_of(compilation, role) for role in roles if role.kind == "gradient")
    return [position for position in positions if position is not None]


def position_of(compilation: Compilation, role: Role) -> int | None:
    if not isinstance(role.which, str):
        return role.which
    tensor, first = compilation.pre_grad_held.get(role.which), len(placeholders_of(compilation.graph))
    return next((first + index for index, held in enumerate(compilation.held.values()) if held is tensor), None)


class Binder:
    """With `tangents`, the graphs take those too, and return the gradients after the results."""

    def __init__(
        self, compilation: Compilation, sample: GraphCall, names: Sequence[str], tangents: Sequence[Any] | None = None
    ) -> None:
        """`names` has a name for each of the call's inputs."""
        self._compilation, self._sample, self._has_gradients = compilation, sample, tangents is not None
        keys = input_keys(compilation)
        self._inputs = [Ref(f"input {index}:{name}") for index, name in enumerate(names)]
        self._tangents = {at: Ref(f"tangent {at}:tangent_{at}") for at in tangent_positions(compilation)}
        self._head: Snapshot = {
            ref.key: Statement("placeholder", ref.key, meta=compilation.graph[key].meta)
            for ref, key in zip(self._inputs, keys, strict=True)
        }
        for ref, tangent in zip(self._tangents.values(), tangents or (), strict=False):
            self._head[ref.key] = Statement("placeholder", ref.key, meta={"val": tangent})
        first = len(keys) - len(compilation.held)
        self._held = dict(zip(map(id, compilation.held.values()), self._inputs[first:], strict=True))
        self._by_key = dict(zip(keys, self._inputs, strict=True))
        self._roles: dict[str, Role] = {}
        """Of each placeholder of AOT's graph. Later graphs have some of them, under the same names."""
        self._last: Snapshot = {}
        self._shown: dict[Statement, Statement] = {}
        self._bodies: dict[Statement, Statement] = {}
        """What each statement of AOT's graphs is shown as, once that is known."""
        self._renamed: dict[Statement, Statement] = {}
        self._forward_keys: set[str] = set()
        self._saved: dict[str, int] = {}
        self._recomputed: dict[str, str] | None = None

    def dynamo(self, snapshot: Snapshot) -> Snapshot:
        body = {
            key: self._stable(key, alias(self._by_key[key])) if each.op == "placeholder" else self._as_shown(each)
            for key, each in snapshot.items()
            if key != OUTPUT
        }
        return self._head | body | self._stable_all({OUTPUT: _output(results_of(snapshot))})

    def traced(self, snapshot: Snapshot) -> Snapshot:
        """AOT's graph. Of a joint graph, only the forward part is kept unless gradients are wanted."""
        convention = self._compilation.convention
        assert convention
        results = results_of(snapshot)
        self._roles = self._roles or dict(zip(placeholders_of(snapshot), convention.inputs, strict=True))
        if unknown := next((role for role in convention.inputs if role.kind == "other"), None):
            raise UnknownConvention(f"AOT's graph takes a {unknown.which}")
        if convention.is_joint and not self._has_gradients:
            snapshot = self._forward_part(snapshot, results)
        gradients = [result for role, result in zip(convention.outputs, results, strict=True) if self._is_wanted(role)]
        return self._body(snapshot) | self._epilogue(results, gradients)

    def partitioned(self, forward: Snapshot, backward: Snapshot | None = None) -> Snapshot:
        """The first that it is given must be as the partitioner left them, since names tell what is saved."""
        results = results_of(forward)
        if not self._forward_keys:
            self._forward_keys = set(forward)
            self._saved = {result.key: at for at, result in enumerate(results) if isinstance(result, Ref)}
        if backward is None:
            return self._body(forward) | self._epilogue(results, [])
        if self._recomputed is None:
            self._recomputed = {key: key for key in backward if key not in self._forward_keys}
        body = self._body(forward)
        for key, statement in backward.items():
            own = self._backward_ref(Ref(key)).key
            if statement.op != "placeholder":
                if statement not in self._renamed:
                    self._renamed[statement] = self._as_shown(statement, True).mapped(self._backward_ref)
                body[own] = self._renamed[statement]
            elif key in self._saved:
                body[own] = self._stable(own, alias(results[self._saved[key]]))
            elif key in self._roles:
                body[own] = self._binding(key, statement)
            else:
                raise UnknownConvention(f"the backward graph takes {key}")
        assert self._compilation.convention
        returned = results_of({OUTPUT: body.pop(self._backward_ref(Ref(OUTPUT)).key)})
        roles = self._compilation.convention.outputs[-len(returned) :]
        return body | self._epilogue(
            results, [r for role, r in zip(roles, returned, strict=True) if self._is_wanted(role)]
        )

    def _is_wanted(self, role: Role) -> bool:
        return self._has_gradients and role.kind == "gradient" and position_of(self._compilation, role) is not None

    def _backward_ref(self, ref: Ref) -> Ref:
        return Ref((self._recomputed or {}).get(ref.key) or f"backward:{ref.key}")

    def _forward_part(self, joint: Snapshot, results: list[Any]) -> Snapshot:
        assert self._compilation.convention
        roles, backward = self._compilation.convention.outputs, set[str]()
        roots = [
            r.key for role, r in zip(roles, results, strict=True) if role.kind != "gradient" and isinstance(r, Ref)
        ]
        for key, statement in joint.items():
            is_tangent = statement.op == "placeholder" and self._roles[key].kind in ("tangent", "zeros")
            if is_tangent or not backward.isdisjoint(statement.operands):
                backward.add(key)
            elif statement.target is aten.copy_.default and "backward" not in statement.meta.get("partitioner_tag", ""):
                roots.append(key)
        needed = needed_for(joint, [key for key in roots if key not in backward])
        return {key: statement for key, statement in joint.items() if key in needed}

    def _body(self, snapshot: Snapshot) -> Snapshot:
        body: dict[str, Statement | None] = dict(self._head)
        body.update(zip(snapshot, map(self._bodies.get, snapshot.values()), strict=True))
        body.pop(OUTPUT, None)
        for key in list(compress(body, map(operator.not_, body.values()))):
            statement = snapshot[key]
            if statement.op == "placeholder":
                body[key] = self._bodies[statement] = self._binding(key, statement)
            elif statement.target is not operator.getitem:
                body[key] = self._bodies[statement] = self._as_shown(statement, True)
            else:  # What an item is depends on another statement.
                written = _item_written(statement, snapshot)
                body[key] = self._stable(key, alias(written)) if written else statement
        return cast(Snapshot, body)

    def _binding(self, key: str, placeholder: Statement) -> Statement:
        if placeholder not in self._shown:
            if key not in self._roles:
                raise UnknownConvention(f"a graph takes {key}")
            self._shown[placeholder] = self._stable(key, self._value_of(self._roles[key], placeholder.value))
        return self._shown[placeholder]

    def _value_of(self, role: Role, fake: Any) -> Statement:
        position = position_of(self._compilation, role)
        if role.kind == "tangent":
            return alias(self._tangents[int(role.which or 0)])
        if role.kind == "zeros":
            keywords = {"dtype": fake.dtype, "device": fake.device}
            return Statement("call_function", aten.zeros.default, (_hints(fake.shape),), keywords, {"val": fake})
        if position is None:
            return Statement("get_attr", role.which, held=self._compilation.pre_grad_held[str(role.which)])
        if role.kind == "base":
            return _view(self._inputs[position], fake)
        return alias(self._inputs[position])

    def _as_shown(self, statement: Statement, is_traced: bool = False) -> Statement:
        if statement.op == "get_attr" and id(statement.held) in self._held:
            return self._shown.setdefault(statement, alias(self._held[id(statement.held)]))
        # Inductor lays tensors out as it likes and reads every view as a reshape, so a pass need not keep strides.
        if is_traced and statement.target is aten.view.default and self._compilation.backend == "inductor":
            if statement not in self._shown:
                self._shown[statement] = replace(statement, target=aten.reshape.default)
            return self._shown[statement]
        return statement

    def _epilogue(self, results: list[Any], gradients: list[Any]) -> Snapshot:
        convention, made = self._compilation.convention, Snapshot()
        assert convention
        outputs: dict[int, Any] = {}
        for role, result in zip(convention.outputs, results, strict=False):
            position = position_of(self._compilation, role)
            if role.kind == "output":
                outputs[int(role.which or 0)] = result
            elif role.kind == "written" and position is not None:
                made |= self._write(position, result)
        primals = list(self._roles.values())
        for index, base in convention.aliases.items():
            position, real = position_of(self._compilation, primals[base]), self._sample.results
            if position is not None and real and index in outputs:
                key, given = f"result {index}:result", self._inputs[position]
                is_whole = self._sample.inputs_after and real[index] is self._sample.inputs_after[position]
                if not is_whole:
                    made[key] = _view(given, real[index])
                outputs[index] = given if is_whole else Ref(key)
        # A gradient may be a tangent itself, or another gradient, and autograd copies it if it must.
        keys = [f"gradient {at}:gradient" for at in range(len(gradients))]
        copies = {key: call(aten.clone.default, each) for key, each in zip(keys, gradients, strict=True) if each}
        gradients = [Ref(key) if key in copies else None for key in keys]
        returned = [*(outputs[index] for index in sorted(outputs)), *gradients]
        return self._stable_all(made | copies | {OUTPUT: _output(returned)})

    def _write(self, position: int, value: Any) -> Snapshot:
        given, before, made = self._inputs[position], self._sample.inputs[position], Snapshot()
        after = (self._sample.inputs_after or self._sample.inputs)[position]
        roles = [role for role in self._roles.items() if role[1].kind == "base" and role[1].which == position]
        if roles:
            given = Ref(roles[0][0])
        elif _geometry(after) != _geometry(before):
            made[f"layout {position}:layout"] = call(aten.as_strided_.default, given, *_geometry(after))
        return made | {f"written {position}:written": call(aten.copy_.default, given, value)}

    def _stable_all(self, statements: Mapping[str, Statement]) -> Snapshot:
        return {key: self._stable(key, statement) for key, statement in statements.items()}

    def _stable(self, key: str, statement: Statement) -> Statement:
        """What is made again unchanged must be the same statement, or it would count as changed."""
        if key not in self._last or not self._last[key].is_like(statement):
            self._last[key] = statement
        return self._last[key]


def taking_all_inputs(compilation: Compilation, sample: GraphCall) -> Snapshot:
    """Dynamo's graph, with the tensors that it holds as further arguments."""
    return Binder(compilation, sample, list(map(str, range(len(sample.inputs))))).dynamo(compilation.graph)


def _output(results: Sequence[Any]) -> Statement:
    return Statement("output", OUTPUT, (tuple(results),))


def _item_written(item: Statement, snapshot: Snapshot) -> Ref | None:
    """To Inductor, an operator that writes to a list of tensors returns them. In PyTorch it returns nothing."""
    whole = snapshot.get(item.args[0].key) if isinstance(item.args[0], Ref) else None
    schema = getattr(whole and whole.target, "_schema", None)
    if whole and schema and schema.is_mutable and not schema.returns and isinstance(whole.args[0], list | tuple):
        return cast(Ref, whole.args[0][item.args[1]])
    return None


def _hints(sizes: Sequence[Any]) -> list[int]:
    return [size.node.hint if isinstance(size, torch.SymInt) else size for size in sizes]


def _geometry(tensor: Any) -> tuple[list[int], list[int], int]:
    return _hints(tensor.shape), _hints(tensor.stride()), _hints([tensor.storage_offset()])[0]


def _view(base: Ref, like: Any) -> Statement:
    return call(aten.as_strided.default, base, *_geometry(like))
