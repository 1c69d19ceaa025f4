"""A pickle reader that builds data only. It imports nothing and calls nothing that a file names.

Its results are numbers, strings, tuples, lists, dicts, `Tensor`s, `Device`s, `DType`s and what `classes` makes.
"""

from __future__ import annotations

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from inspector import limits
from inspector.errors import InspectorError
from inspector.formats.archive import Archive
from inspector.formats.pickle_globals import CONSTANTS, FUNCTIONS, SavedStorage, checked_key, saved_device
from inspector.ir.dtypes import DType
from inspector.ir.values import Object


class Classes(Protocol):
    """Builds the values of a TorchScript archive's own classes, whose qualified names start with `__torch__.`."""

    def instance(self, class_name: str, state: Any) -> Any:
        """An object from its attribute dict, or from whatever its `__getstate__` returned. Inner ones come first."""

    def enum_member(self, class_name: str, value: Any) -> Any: ...


class ForeignGlobalError(InspectorError):
    """The pickle names something that is off the list."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.name = name

    def __str__(self) -> str:
        return (
            f"the pickle names {self.name}, which is not allowed: only tensors and plain data are read, "
            "as anything else would mean running Python code from the file"
        )


def read_pickle(archive: Archive, name: str, classes: Classes | None = None) -> Any:
    """The value in an entry such as `constants.pkl`, whose tensors lie in the folder `constants/`."""
    folder = name.removesuffix(".pkl")
    return unpickle(archive.read(name), lambda key, dtype: archive.storage(f"{folder}/{key}", dtype), classes, name)


def unpickle(
    data: bytes, storages: Callable[[str, DType], Any] | None = None, classes: Classes | None = None, name: str = ""
) -> Any:
    """The value in a pickle of protocol 2 to 5. `storages` gives the `Storage` that is saved under a key."""
    machine = _Machine(data, storages, classes)
    try:
        value = machine.run()
        _check_structure(value, len(data))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error) as error:
        problem = "it ends early" if machine.position >= len(data) and data[-1:] != pickle.STOP else str(error)
        raise InspectorError(f"the pickle {name} is damaged: {problem}".replace("  ", " ")) from error
    return value


@dataclass(eq=False, slots=True)
class _Class:
    name: str


@dataclass(eq=False, slots=True)
class _Instance:
    """An object that waits for its state."""

    class_name: str
    memo_key: int | None = None


_BYTE, _SHORT, _WORD, _LONG = (struct.Struct(f"<{code}") for code in "BHIQ")
_BINGET, _BININT1 = pickle.BINGET[0], pickle.BININT1[0]
_PLAIN = {pickle.NONE[0]: None, pickle.NEWTRUE[0]: True, pickle.NEWFALSE[0]: False, pickle.EMPTY_TUPLE[0]: ()}


class _Machine:
    """Pickle's stack machine, with the opcodes that `torch.save` and TorchScript write."""

    def __init__(self, data: bytes, storages: Callable[[str, DType], Any] | None, classes: Classes | None) -> None:
        self.data, self.position = data, 0
        self.storages, self.classes = storages, classes
        self.stack: list[Any] = []
        self.marks: list[int] = []
        self.memo: dict[int, Any] = {}

    def run(self) -> Any:
        data, stack, memo = self.data, self.stack, self.memo
        while True:
            code = data[self.position]
            self.position += 1
            # A third of a model's opcodes are these two, so they get no call.
            if code in (_BINGET, _BININT1):
                self.position += 1
                byte = data[self.position - 1]
                stack.append(memo[byte] if code == _BINGET else byte)
            elif code in _OPCODES:
                operand, action = _OPCODES[code]
                if operand is None:
                    action(self)
                else:
                    self.position += operand.size
                    action(self, operand.unpack_from(self.data, self.position - operand.size)[0])
            elif code in _PLAIN:
                self.stack.append(_PLAIN[code])
            elif code == pickle.STOP[0]:
                return self.stack.pop()
            else:
                raise ValueError(f"byte {self.position - 1} is the opcode {code:#04x}, which PyTorch does not write")

    def push(self, value: Any) -> None:
        self.stack.append(value)

    def take(self, count: int) -> bytes:
        self.position += count
        if self.position > len(self.data):
            raise ValueError("a string reaches past the end")
        return self.data[self.position - count : self.position]

    def string(self, length: int) -> None:
        self.push(self.take(length).decode(errors="replace"))

    def line(self) -> str:
        length = self.data.find(b"\n", self.position) - self.position
        return self.take(length + 1 if length >= 0 else len(self.data))[:-1].decode(errors="replace")

    def top(self, count: int) -> list[Any]:
        start = len(self.stack) - count
        if start < 0 or count < 0:
            raise ValueError("it takes more from its stack than it put there")
        items = self.stack[start:]
        del self.stack[start:]
        return items

    def marked(self) -> list[Any]:
        return self.top(len(self.stack) - self.marks.pop())

    def remember(self, key: int) -> None:
        value = self.memo[key] = self.stack[-1]
        if type(value) is _Instance:
            value.memo_key = key

    def extend(self, items: list[Any]) -> None:
        list.extend(self.stack[-1], items)

    def update(self, items: list[Any]) -> None:
        dict.update(self.stack[-1], zip(map(checked_key, items[::2]), items[1::2], strict=True))

    def find(self, module: str, name: str) -> None:
        if type(module) is not str or type(name) is not str:
            raise ValueError("a global needs a name")
        qualified = f"{module}.{name}"
        if self.classes and qualified.startswith("__torch__."):
            self.push(_Class(qualified))
        elif qualified in FUNCTIONS or qualified in CONSTANTS:
            self.push(FUNCTIONS.get(qualified) or CONSTANTS[qualified])
        else:
            raise ForeignGlobalError(qualified[:200])

    def call(self) -> None:
        function, arguments = self.top(2)
        if self.classes and type(function) is _Class:
            if type(arguments) not in (int, float, str):
                raise ValueError(f"a member of {function.name} has a value that no enum can have")
            self.push(self.classes.enum_member(function.name, arguments))
        elif type(arguments) is tuple:
            self.push(function(*arguments))  # Only the functions of our own list are callable here.
        else:
            raise ValueError("the arguments of a call are no tuple")

    def new(self) -> None:
        maker, arguments = self.top(2)
        self.push(_Instance(maker.name) if type(maker) is _Class else maker(*arguments))

    def build(self) -> None:
        target, state = self.top(2)
        if self.classes and type(target) is _Instance:
            built = self.classes.instance(target.class_name, state)
            if target.memo_key is not None:
                self.memo[target.memo_key] = built
            self.push(built)
        elif type(target) is dict:
            self.push(target)  # A state dict carries version numbers as its state.
        else:
            raise ValueError("it sets the state of something that is no object")

    def storage(self) -> None:
        kind, dtype, key, device, *_ = self.stack.pop()
        if not self.storages or kind != "storage" or (type(dtype), type(key), type(device)) != (DType, str, str):
            raise ValueError("it refers to something that is no storage")
        self.push(SavedStorage(self.storages(key, dtype), dtype, saved_device(device)))


_ACTIONS: dict[bytes, tuple[struct.Struct | None, Callable[..., Any]]] = {
    pickle.PROTO: (_BYTE, lambda m, version: None),
    pickle.FRAME: (_LONG, lambda m, length: None),
    pickle.BININT2: (_SHORT, _Machine.push),
    pickle.BININT: (struct.Struct("<i"), _Machine.push),
    pickle.LONG1: (_BYTE, lambda m, length: m.push(int.from_bytes(m.take(length), "little", signed=True))),
    pickle.BINFLOAT: (struct.Struct(">d"), _Machine.push),
    pickle.SHORT_BINUNICODE: (_BYTE, _Machine.string),
    pickle.BINUNICODE: (_WORD, _Machine.string),
    pickle.BINUNICODE8: (_LONG, _Machine.string),
    pickle.SHORT_BINSTRING: (_BYTE, _Machine.string),
    pickle.BINSTRING: (_WORD, _Machine.string),
    pickle.BINPUT: (_BYTE, _Machine.remember),
    pickle.LONG_BINPUT: (_WORD, _Machine.remember),
    pickle.MEMOIZE: (None, lambda m: m.remember(len(m.memo))),
    pickle.LONG_BINGET: (_WORD, lambda m, key: m.push(m.memo[key])),
    pickle.MARK: (None, lambda m: m.marks.append(len(m.stack))),
    pickle.TUPLE: (None, lambda m: m.push(tuple(m.marked()))),
    pickle.TUPLE1: (None, lambda m: m.push(tuple(m.top(1)))),
    pickle.TUPLE2: (None, lambda m: m.push(tuple(m.top(2)))),
    pickle.TUPLE3: (None, lambda m: m.push(tuple(m.top(3)))),
    pickle.EMPTY_LIST: (None, lambda m: m.push([])),
    pickle.APPEND: (None, lambda m: m.extend(m.top(1))),
    pickle.APPENDS: (None, lambda m: m.extend(m.marked())),
    pickle.EMPTY_DICT: (None, lambda m: m.push({})),
    pickle.SETITEM: (None, lambda m: m.update(m.top(2))),
    pickle.SETITEMS: (None, lambda m: m.update(m.marked())),
    pickle.GLOBAL: (None, lambda m: m.find(m.line(), m.line())),
    pickle.STACK_GLOBAL: (None, lambda m: m.find(*m.top(2))),
    pickle.REDUCE: (None, _Machine.call),
    pickle.NEWOBJ: (None, _Machine.new),
    pickle.BUILD: (None, _Machine.build),
    pickle.BINPERSID: (None, _Machine.storage),
}
_OPCODES = {code[0]: action for code, action in _ACTIONS.items()}

_CONTAINERS = frozenset({tuple, list, dict, Object})
_UNFINISHED = frozenset({_Class, _Instance, SavedStorage, type(unpickle), type})


def _check_structure(value: Any, length: int) -> None:
    """Whoever takes the value may walk it recursively: it has no cycle, is not too deep, and does not explode."""
    most = 1_000_000 + 16 * length
    measured: dict[int, tuple[int, int]] = {}

    def measure(held: Any, room: int) -> tuple[int, int]:
        """The depth, and the number of items with what is shared counted each time."""
        if id(held) not in measured and room:
            items = held.slots if type(held) is Object else held
            items = [*items, *items.values()] if type(items) is dict else items
            kinds = set(map(type, items))
            if kinds & _UNFINISHED:
                raise ValueError("it holds a class, a function or an object without state")
            inner = [measure(i, room - 1) for i in items if type(i) in _CONTAINERS] if kinds & _CONTAINERS else []
            depths, counts = zip((0, len(items)), *inner, strict=True)
            measured[id(held)] = 1 + max(depths), sum(counts)
        if not room or measured[id(held)][0] > room:
            raise InspectorError(f"the pickle holds itself, or is nested more than {limits.NESTING} levels deep")
        if measured[id(held)][1] > most:
            raise InspectorError(f"the pickle repeats its parts until they are over the limit of {most:,} items")
        return measured[id(held)]

    measure([value], limits.NESTING + 1)
