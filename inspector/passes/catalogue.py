"""What a pipeline can name: passes, and pipelines made of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from inspector.errors import InspectorError, did_you_mean
from inspector.passes.notation import PassCall, Stage, Stages, calls_in, map_calls, parse_pipeline
from inspector.passes.parameters import options_of, read_option

if TYPE_CHECKING:
    from inspector.passes.driver import Driver


@dataclass(frozen=True)
class Pass:
    """A function of a `Driver`. Its keyword-only parameters are the pass's options."""

    run: Callable[..., None]
    summary: str
    quantizes: bool = False
    """It may change results by as much as quantization does."""
    edits_classes: bool = False
    """It changes methods other than the entry."""
    keeps_plan: bool = False
    """It follows a compiler that has a memory plan of its own, so the program's is not discarded before it."""

    def given(self, call: PassCall) -> Callable[[Driver], None]:
        """The function, with the call's options filled in."""
        options = options_of(self.run) if call.options else {}
        values = {options[name].name: read_option(options[name], words) for name, words in call.options.items()}
        return partial(self.run, **values)


class Pipeline:
    """Stages under one name, given in the notation of `-p`."""

    def __init__(self, summary: str, stages: Iterable[str]) -> None:
        self.summary, self.stages = summary, parse_pipeline(stages)


@dataclass(frozen=True)
class Catalogue:
    """The passes and pipelines that can be named."""

    passes: Mapping[str, Pass] = field(default_factory=dict)
    pipelines: Mapping[str, Pipeline] = field(default_factory=dict)
    families: Mapping[str, Callable[[str], Pass]] = field(default_factory=dict)
    """Passes that are too many to list: a prefix, and what makes a pass of the rest of a name."""

    def pass_named(self, name: str) -> Pass | None:
        made = (make(name.removeprefix(prefix)) for prefix, make in self.families.items() if name.startswith(prefix))
        return self.passes.get(name) or next(made, None)

    def option_names(self, name: str) -> set[str]:
        """A pipeline takes the options of all its passes."""
        if name in self.pipelines:
            return {option for call in calls_in(self.pipelines[name].stages) for option in self.option_names(call.name)}
        return set(options_of(found.run)) if (found := self.pass_named(name)) else set()

    def stages_of(self, pipeline: PassCall) -> Stages:
        """The stages of a named pipeline. Each of its options goes to those that take it."""

        def inheriting(call: PassCall) -> PassCall:
            options = {name: words for name, words in pipeline.options.items() if name in self.option_names(call.name)}
            return replace(call, options={**call.options, **options}, is_on=call.is_on and pipeline.is_on)

        return map_calls(self.pipelines[pipeline.name].stages, inheriting)

    def passes_in(self, stages: Iterable[Stage]) -> Iterator[PassCall]:
        for call in calls_in(stages):
            yield from self.passes_in(self.stages_of(call)) if call.name in self.pipelines else (call,)

    def require_known(self, stages: Iterable[Stage]) -> None:
        """Refuse a name, an option or a value that nothing answers to."""
        for call in calls_in(stages):
            if call.name not in self:
                hint = did_you_mean(call.name, [*self.pipelines, *self.passes], "`inspector list` shows them")
                raise InspectorError(f"there is no pass or pipeline called {call.name!r}{hint}")
            for option in call.options:
                if option not in (known := sorted(self.option_names(call.name))):
                    raise InspectorError(f"{call.name} has no option {option!r}; it has {', '.join(known) or 'none'}")
            for each in self.passes_in([call]) if call.options else ():
                if found := self.pass_named(each.name):
                    found.given(each)

    def __contains__(self, name: str) -> bool:
        return name in self.pipelines or self.pass_named(name) is not None

    def __or__(self, other: Catalogue) -> Catalogue:
        passes, pipelines = {**self.passes, **other.passes}, {**self.pipelines, **other.pipelines}
        return Catalogue(passes, pipelines, {**self.families, **other.families})
