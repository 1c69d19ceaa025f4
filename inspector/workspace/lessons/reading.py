"""Reading a lesson from TOML. Every mistake is refused now, with its stop, and not in front of a class."""

import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from inspector.errors import InspectorError, did_you_mean
from inspector.formats.inputs import parse_devices, parse_dtypes, parse_shapes
from inspector.formats.loading import reading
from inspector.workspace.engine.catalogue import check_request
from inspector.workspace.engine.examples import program_path
from inspector.workspace.lessons import formulas
from inspector.workspace.lessons.bundled import bundled_titles
from inspector.workspace.lessons.lesson import Goal, Lesson, Question, Scene, Setup, Stop
from inspector.workspace.overlays.colouring import OVERLAYS

T = TypeVar("T")

FORMAT, SUFFIX = 1, ".toml"
_RUNNING_PANELS = ("compare", "blame", "fuzz")
PANELS = (
    "ir",
    "source",
    "inputs",
    "problems",
    "tensor",
    "module",
    "memory",
    "storage",
    "pipeline",
    "values",
    *_RUNNING_PANELS,
)
_INPUTS = {"shapes": parse_shapes, "dtypes": parse_dtypes, "devices": parse_devices}
_SCENE_KEYS = ("say", "passes", "faults", *_INPUTS, "step", "declined", "select", "overlay", "panel")
_QUESTION_KEYS = ("ask", "answer", "choices", "within", "reveal")
_KINDS = {str: "text", int: "a whole number", float: "a number", list: "a list", dict: "a table"}


class _Table:
    def __init__(self, data: object, keys: Collection[str]) -> None:
        if not isinstance(data, dict):
            raise InspectorError("it must be a table")
        self.data: dict[str, Any] = data
        for key in data.keys() - set(keys):
            hint = did_you_mean(key, keys, f"the keys here are {', '.join(keys)}")
            raise InspectorError(f"there is no key {key!r}{hint}")

    def get(self, key: str, kind: type[T], default: T | None = None) -> T:
        """Without a default, the key is required."""
        value = self.data.get(key, default)
        if value is None:
            raise InspectorError(f"`{key}` is missing")
        value = float(value) if kind is float and type(value) is int else value
        if type(value) is not kind:
            raise InspectorError(f"`{key}` must be {_KINDS[kind]}")
        return value

    def texts(self, key: str, default: Collection[str] = ()) -> tuple[str, ...]:
        items = self.get(key, list, list(default))
        if not all(type(item) in (str, int, float) for item in items):
            raise InspectorError(f"`{key}` must be a list of texts")
        return tuple(map(str, items))

    def prose(self, key: str, default: str | None = None) -> str:
        text = self.get(key, str, default).strip()
        for formula in formulas.within(text):
            formulas.parse(formula)
        return text

    def formula(self, key: str) -> str:
        formulas.parse(text := self.get(key, str))
        return text

    def one_of(self, key: str, names: Collection[str], default: str) -> str:
        if (name := self.get(key, str, default)) and name not in names:
            raise InspectorError(f"`{key}` must be one of {', '.join(names)}")
        return name


@contextmanager
def _inside(place: str) -> Iterator[None]:
    try:
        yield
    except InspectorError as error:
        raise InspectorError(f"{place}: {error}") from None


def read_lesson(path: Path) -> Lesson:
    with reading(path):
        try:
            data = tomllib.loads(path.read_bytes().decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeError) as error:
            raise InspectorError(f"it is not TOML: {error}") from None
        version = data.get("format")
        if type(version) is not int or version < 1:
            raise InspectorError(f"a lesson starts with `format = {FORMAT}`")
        if version > FORMAT:
            raise InspectorError(f"it is a lesson of format {version}, and this Pass Inspector reads up to {FORMAT}")
        return _lesson(path.absolute(), _Table(data, ("format", "title", "summary", "starter", "stops")))


def _lesson(path: Path, table: _Table) -> Lesson:
    stops: list[Stop] = []
    last: Scene | None = None
    for number, data in enumerate(table.get("stops", list), 1):
        with _inside(f"stop {number}"):
            stops.append(stop := _stop(data, last, path.parent))
        last = stop.scene
    if not stops:
        raise InspectorError("a lesson needs at least one `[[stops]]`")
    starter = table.get("starter", str, "")
    plugin = _existing(path.parent / starter) if starter else None
    return Lesson(path, table.get("title", str), table.get("summary", str, ""), tuple(stops), plugin)


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise InspectorError(f"there is no file {path}")
    return path


def _stop(data: object, last: Scene | None, folder: Path) -> Stop:
    table = _Table(data, ("title", "program", *_SCENE_KEYS, *_QUESTION_KEYS, "goals", "hint"))
    if last and "program" not in table.data:
        scene = _scene(table, last.anew())
    else:
        scene = _scene(table, Scene(Setup(_existing(folder / program_path(table.get("program", str))))))
    with _inside("goals"):
        listed = [_Table(goal, ("say", "holds")) for goal in table.get("goals", list, [])]
        goals = tuple(Goal(goal.prose("say"), goal.formula("holds")) for goal in listed)
    question = _question(table, scene) if table.data.keys() & set(_QUESTION_KEYS) else None
    if question and goals:
        raise InspectorError("a stop has a question or goals, and not both")
    return Stop(table.get("title", str), scene, question, goals, table.prose("hint", ""))


def _question(table: _Table, scene: Scene) -> Question:
    with _inside("reveal"):
        reveal = _scene(_Table(table.get("reveal", dict, {}), _SCENE_KEYS), scene.silent())
    choices, within = table.texts("choices"), table.get("within", float, 0.0)
    return Question(table.prose("ask"), table.formula("answer"), reveal, choices, within)


def _scene(table: _Table, base: Scene) -> Scene:
    old = base.setup
    wishes: dict[str, Any] = {key: parse(table.get(key, str)) for key, parse in _INPUTS.items() if key in table.data}
    faults = frozenset(table.texts("faults", old.faults))
    setup = Setup(old.program, table.texts("passes", old.passes), faults, replace(old.inputs, **wishes))
    check_request(setup.request())
    step = table.data.get("step", base.step)
    if type(step) not in (int, str):
        raise InspectorError('`step` must be a number, "start", "end", or the name of a pass')
    return Scene(
        setup,
        table.prose("say", ""),
        step,
        table.get("declined", int, 0 if "step" in table.data else base.declined),
        table.get("select", str, base.select),
        table.one_of("overlay", OVERLAYS, base.overlay or "") or None,
        table.one_of("panel", PANELS, base.panel),
    )


@cache
def bundled_lessons() -> tuple[Lesson, ...]:
    return tuple(map(read_lesson, bundled_titles()))


def find_lesson(text: str) -> Lesson:
    """One of ours by number or name, or else a file."""
    for number, lesson in enumerate(bundled_lessons(), 1):
        if text in (str(number), lesson.name):
            return lesson
    if not Path(text).is_file():
        raise InspectorError(f"there is no lesson or file called {text!r}; `inspector list lessons` shows ours")
    return read_lesson(Path(text))
