"""A program without calls as the source of an `nn.Module`, which runs eagerly and can be scripted or compiled."""

import keyword
import re
from collections.abc import Iterator, Sequence
from typing import Any

from inspector.debug.graph_diff.contents import Contents
from inspector.debug.reduction.literals import Literals, named_constant, tuple_of
from inspector.errors import InspectorError
from inspector.ir import types
from inspector.ir.dtypes import DType
from inspector.ir.graph import DELEGATE, NOT_CONSTANT, REGIONS, Block, Node, Value
from inspector.ir.program import Program, attribute_path
from inspector.ir.tensor import Storage, Tensor
from inspector.ir.values import Object, tensors_in

_TAKEN = frozenset({"self", "torch", "aten", "len", "range", "float", "int", "bool", "list", "isinstance", "complex"})
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "remainder": "%", "eq": "==", "ne": "!="}
_INFIX |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "__and__": "&", "__or__": "|"}

# Through `torch.ops` a list or a dict would be copied, and its writes lost.
_ON_CONTAINERS = {
    "aten::__getitem__": "{}[{}]",
    "aten::len": "len({})",
    "aten::pop": "{}.pop({})",
    "aten::values": "list({}.values())",
    "aten::keys": "list({}.keys())",
    "aten::list": "list({})",
    "aten::add": "{} + {}",
    "aten::__contains__": "{1} in {0}",
}
_CONTAINER_STATEMENTS = {
    "aten::append": "{}.append({})",
    "aten::extend": "{}.extend({})",
    "aten::insert": "{}.insert({}, {})",
    "aten::_set_item": "{}[{}] = {}",
    "aten::add_": "{} += {}",
    "aten::reverse": "{}.reverse()",
    "aten::clear": "{}.clear()",
}
_SPELLINGS = {
    "prim::TupleIndex": "{}[{}]",
    "prim::unchecked_cast": "{}",
    "prim::Uninitialized": "None",
    "prim::dtype": "{}.dtype",
    "prim::device": "{}.device",
    "aten::__is__": "{} is {}",
    "aten::__isnot__": "{} is not {}",
    "aten::__not__": "not {}",
    "aten::Bool": "bool({})",
    "aten::Int": "int({})",
    "aten::Float": "float({})",
    "aten::dim": "{}.dim()",
}


def module_source(program: Program, name: str, literals: Literals) -> str:
    return _Writer(program, literals).module(name)


def tensor_lines(named: Sequence[tuple[str, Any]], literals: Literals) -> Iterator[tuple[str, str]]:
    """Names with expressions for these values, after one for each storage that several of them share."""
    tensors = [value for _, value in named if isinstance(value, Tensor) and not value.quantizer]
    bases: dict[Storage, str] = {}
    for tensor in tensors:
        if tensor.storage not in bases and sum(other.storage is tensor.storage for other in tensors) > 1:
            bases[tensor.storage] = f"memory{len(bases)}"
            yield bases[tensor.storage], literals.storage(tensor)
    for name, value in named:
        if isinstance(value, Tensor) and value.storage in bases:
            yield name, f"{bases[value.storage]}.as_strided({list(value.sizes)}, {list(value.strides)}, {value.offset})"
        else:
            yield name, literals.of(value)


def identifier(text: str, taken: set[str]) -> str:
    """A name that is safe to write and not yet taken, which it then is."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_") or "v"
    stem = name = f"v{stem}" if stem[0].isdigit() or keyword.iskeyword(stem) or stem in _TAKEN else stem
    count = 1
    while name in taken:
        count += 1
        name = f"{stem}{count}"
    taken.add(name)
    return name


class _Writer:
    def __init__(self, program: Program, literals: Literals) -> None:
        self._program, self._literals, self._contents = program, literals, Contents(program)
        self._names: dict[Value, str] = {}
        self._taken: set[str] = set()
        self._attributes: dict[object, tuple[str, Any]] = {}
        self._attribute_names = {"training", "forward", "eval", "train", "to", "type", "half", "double", "apply"}

    def module(self, name: str) -> str:
        graph = self._program.graph
        arguments = [f"{self._define(value)}{_annotation(value.type, ': ')}" for value in self._program.arguments]
        body = list(self._block(graph.block))
        results = [self._names[value] for value in graph.results]
        body.append(f"return {results[0] if len(results) == 1 else tuple_of(results)}")
        setting = []
        held = dict(self._attributes.values())
        for attribute, text in tensor_lines(list(held.items()), self._literals):
            if isinstance(held.get(attribute), Tensor):
                setting.append(f'self.register_buffer("{attribute}", {text})')
            else:
                setting.append(f"{'self.' if attribute in held else ''}{attribute} = {text}")
        start = ["def __init__(self):", *_indented(["super().__init__()", *setting]), ""] if setting else []
        lines = [*start, f"def forward({', '.join(['self', *arguments])}):", *_indented(body)]
        return "\n".join([f"class {name}(torch.nn.Module):", *_indented(lines), ""])

    def _define(self, value: Value) -> str:
        stem = value.base_name or value.node.kind.replace("prim::Param", "x").rpartition("::")[2]
        stem = stem.removesuffix("Construct").lower()
        self._names[value] = identifier(stem, self._taken)
        return self._names[value]

    def _attribute(self, key: object, name: str, held: Any) -> str:
        if key not in self._attributes:
            self._attributes[key] = identifier(name, self._attribute_names), held
        return f"self.{self._attributes[key][0]}"

    def _block(self, block: Block) -> Iterator[str]:
        for node in block.nodes:
            yield from self._node(node, [self._names.get(value, "self") for value in node.inputs])

    def _node(self, node: Node, inputs: list[str]) -> Iterator[str]:
        match node.kind:
            case "prim::Constant":
                self._constant(node.output)
            case "prim::ListConstruct" if _is_literal(node.output):
                self._names[node.output] = f"[{', '.join(inputs)}]"
            case "prim::GetAttr" | "prim::SetAttr":
                yield from self._access(node, inputs)
            case "prim::If":
                names = [self._define(value) for value in node.outputs]
                for head, block in zip((f"if {inputs[0]}:", "else:"), node.blocks, strict=True):
                    lines = [*self._block(block), *self._assignment(names, block.results)]
                    yield from [head, *_indented(lines or ["pass"])] if lines or head != "else:" else ()
            case "prim::Loop":
                yield from self._loop(node, inputs)
            case kind if kind in REGIONS:
                lines = [*self._block(node.blocks[0])]
                self._names.update(zip(node.outputs, map(self._names.__getitem__, node.blocks[0].results), strict=True))
                yield from lines if kind == DELEGATE else (f"with {_mode(node)}:", *_indented(lines or ["pass"]))
            case "prim::RaiseException":
                yield f"raise Exception({inputs[0]})"
            case "prim::ListUnpack" | "prim::TupleUnpack":
                yield f"{tuple_of([self._define(value) for value in node.outputs])} = {inputs[0]}"
            case kind if kind in _CONTAINER_STATEMENTS and _is_on_container(node):
                self._names.update(dict.fromkeys(node.outputs, inputs[0]))
                yield _CONTAINER_STATEMENTS[kind].format(*inputs)
            case _:
                expression = self._expression(node, inputs)
                names = [self._define(value) for value in node.outputs] if any(v.uses for v in node.outputs) else []
                is_empty = names and expression in ("[]", "{}")
                annotation = _annotation(node.output.type, ": ") if is_empty else ""
                yield f"{', '.join(names)}{annotation} = {expression}" if names else expression

    def _constant(self, value: Value) -> None:
        held = value.constant
        if tensors_in(held) or (isinstance(held, list | dict) and not _is_literal(value)):
            user, position = next(iter(value.uses), (None, 0))
            role = user.schema.arguments[position].name if user and user.schema and not user.schema.variadic else ""
            self._names[value] = self._attribute(id(held), role.replace("self", "") or value.base_name, held)
        elif value.uses:
            self._names[value] = self._literals.of(held)

    def _access(self, node: Node, inputs: list[str]) -> Iterator[str]:
        owner, name = attribute_path(node.inputs[0]), node.attributes["name"]
        if owner is None or not self._program.root:
            raise InspectorError("a script cannot hold an object that is not a module; save a recording")
        held = self._contents.held(node.inputs[0]).slots.get(name)
        if isinstance(held, Object) and not held.is_native:
            return
        target = self._attribute((owner, name), f"{owner}.{name}", held)
        if node.kind == "prim::SetAttr":
            yield f"{target} = {inputs[1]}"
        elif any(other.kind == "prim::SetAttr" for other in self._program.graph.walk()):
            yield f"{self._define(node.output)} = {target}"
        else:
            self._names[node.output] = target

    def _loop(self, node: Node, inputs: list[str]) -> Iterator[str]:
        (body,), (most, going, *start) = node.blocks, inputs
        trip, *names = map(self._define, body.parameters)
        self._names.update(zip(node.outputs, names, strict=True))
        yield from (f"{name} = {value}" for name, value in zip(names, start, strict=True))
        lines = list(self._block(body))
        if going == self._names[body.results[0]] == "True":
            lines += self._assignment(names, body.results[1:])
        else:
            flag = identifier("going", self._taken)
            yield f"{flag} = {going}"
            lines = [f"if not {flag}:", "    break", *lines, *self._assignment([flag, *names], body.results)]
        yield from (f"for {trip} in range({most}):", *_indented(lines or ["pass"]))

    def _assignment(self, names: list[str], values: Sequence[Value]) -> list[str]:
        return [f"{', '.join(names)} = {', '.join(self._names[value] for value in values)}"] if names else []

    def _expression(self, node: Node, inputs: list[str]) -> str:
        kind = node.kind
        if kind == "prim::ListConstruct":
            return f"[{', '.join(inputs)}]"
        if kind == "prim::TupleConstruct":
            return tuple_of(inputs)
        if kind == "prim::DictConstruct":
            return "{" + ", ".join(map("{}: {}".format, inputs[::2], inputs[1::2])) + "}"
        if kind == "prim::TupleSlice":
            return f"{inputs[0]}[{node.attributes['beg']:d}:{node.attributes['end']:d}]"
        if kind in ("aten::size", "aten::sym_size"):
            return f"{inputs[0]}.size({inputs[1]})" if inputs[1:] else f"list({inputs[0]}.size())"
        if kind == "aten::format":
            return f"{inputs[0]}.format({', '.join(inputs[1:])})"
        if spelling := _SPELLINGS.get(kind) or (_is_on_container(node) and _ON_CONTAINERS.get(kind)):
            return spelling.format(*inputs)
        sign = _INFIX.get(kind.removeprefix("aten::"))
        if sign and len(inputs) == 2 and not any(isinstance(value.type, types.TensorType) for value in node.inputs):
            return f"{inputs[0]} {sign} {inputs[1]}"
        return self._call(node, inputs)

    def _call(self, node: Node, inputs: list[str]) -> str:
        if node.schema is None or not re.fullmatch(r"\w+::\w+", node.kind, re.ASCII):
            raise InspectorError(f"a script cannot hold {node.kind}; save the reproducer as a recording")
        namespace, _, name = node.kind.partition("::")
        positional, keywords = [], []
        for argument, value, text in zip(node.schema.arguments, node.inputs, inputs, strict=False):
            held = value.constant
            is_default = argument.has_default and type(held) is type(argument.default) and held == argument.default
            text = named_constant(argument.name, held) or text
            if not argument.keyword_only:
                positional.append((text, is_default))
            elif not is_default:
                keywords.append(f"{argument.name}={text}")
        while positional and positional[-1][1]:
            positional.pop()
        given = ", ".join([*(text for text, _ in positional), *inputs[len(node.schema.arguments) :], *keywords])
        if node.kind in ("aten::tensor", "aten::as_tensor"):  # `torch.ops` would take any number for a bool.
            return f"torch.{name}({given})"
        return f"{'aten' if namespace == 'aten' else f'torch.ops.{namespace}'}.{name}({given})"


def _is_on_container(node: Node) -> bool:
    return bool(node.inputs) and isinstance(node.inputs[0].type, types.ListType | types.DictType)


def _is_literal(value: Value) -> bool:
    """Whether a list can be written out wherever it is used: it holds numbers, and operators only read it."""
    is_read = all(user.schema and not (user.schema.is_mutable and _is_on_container(user)) for user in value.users)
    return is_read and value.constant is not NOT_CONSTANT and not tensors_in(value.constant)


def _mode(node: Node) -> str:
    attributes = node.attributes
    if node.kind == "prim::GradMode":
        return "torch.enable_grad()" if attributes.get("enabled") else "torch.no_grad()"
    dtype = DType.from_code(attributes["dtype"])
    return f"torch.autocast({attributes['device']!r}, torch.{dtype}, enabled={bool(attributes['enabled'])})"


def _annotation(type_: types.Type, prefix: str = "") -> str:
    """With a prefix, nothing for a tensor or a type that Python cannot spell."""
    match type_:
        case types.Primitive("int" | "float" | "bool" | "str" as name):
            return prefix + name
        case types.ListType(element):
            return f"{prefix}list[{_annotation(element)}]"
        case types.DictType(key, value):
            return f"{prefix}dict[{_annotation(key)}, {_annotation(value)}]"
        case types.TupleType(elements) if elements:
            return f"{prefix}tuple[{', '.join(map(_annotation, elements))}]"
        case types.UnionType((member, types.NONE)):
            return f"{prefix}{_annotation(member)} | None"
    return "" if prefix else "torch.Tensor"


def _indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]
