"""Keeping one layer of a quantized model in float."""

import sys
from dataclasses import replace

from inspector.passes.notation import PassCall, calls_in, map_calls, spell
from inspector.passes.table import BUILT_IN
from inspector.ui.controllers import blame
from inspector.ui.session.session import Session

_OPTION = "keep-float"


def _takes_layers(call: PassCall) -> bool:
    return (
        call.is_on
        and call.name in (*BUILT_IN.passes, *BUILT_IN.pipelines)
        and _OPTION in BUILT_IN.option_names(call.name)
    )


def can_keep(session: Session) -> bool:
    """Only our own quantizing passes can be run again without a layer."""
    return any(map(_takes_layers, calls_in(session.work.pipeline)))


def kept(session: Session) -> list[str]:
    return list(
        dict.fromkeys(path for call in calls_in(session.work.pipeline) for path in call.options.get(_OPTION, ()))
    )


def toggle(session: Session, layer: str) -> None:
    """Keep a layer in float or quantize it again, and redo the comparison or check, so that the ratio follows."""
    layers = [path for path in (*kept(session), layer) if path != layer or layer not in kept(session)]

    def keeping(call: PassCall) -> PassCall:
        others = {name: words for name, words in call.options.items() if name != _OPTION}
        return (
            replace(call, options=others | ({_OPTION: tuple(layers)} if layers else {}))
            if _takes_layers(call)
            else call
        )

    was_compared, was_checked = session.results.comparison.has_outcome, blame.checked(session)
    session.rerun(sys.maxsize, passes=spell(map_calls(session.work.pipeline, keeping)), skip=frozenset())
    if was_checked:
        blame.find_bad_step(session)
    if was_compared:
        session.compare()
