"""Fuzzing a request's passes. The command line, the Python API and the window all start here."""

import os
import sys
from dataclasses import replace
from importlib.util import find_spec

from inspector.debug.check import CheckOptions
from inspector.debug.fuzzing.seeds import RuleSite, rule_sites
from inspector.debug.fuzzing.trials import Trial
from inspector.errors import InspectorError
from inspector.formats.recording.file import Recipe
from inspector.passes.catalogue import Catalogue
from inspector.passes.inductor_settings import PASS_NAME
from inspector.passes.notation import Stages, calls_in, map_calls, spell
from inspector.runtime.executor import Executor
from inspector.workspace.engine.catalogue import catalogue
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.fuzzing.campaign import Campaign, Plan
from inspector.workspace.plugins.loading import load_plugin

_SECONDS, _SECONDS_TO_COMPILE = 10, 60
"""What one program may take."""


def quick(stages: Stages) -> Stages:
    """The passes as the search runs them: torch.compile rewrites its graphs, and generates no code."""
    return map_calls(stages, lambda call: call.with_option("graphs-only") if call.name == PASS_NAME else call)


def campaign_of(
    request: Request, stages: Stages, plan: Plan, own: Catalogue | None = None, confirms: bool = True
) -> Campaign:
    """`own` has a script's passes. Without `confirms`, failures are not held to eager PyTorch."""
    if not stages:
        raise InspectorError("there are no passes to fuzz; name some, as in -p freeze")
    known = catalogue(request.plugins) | (own or Catalogue({}))
    known.require_known(stages)
    recipe = Recipe(spell(stages), request.faults, frozenset(), request.settings, request.tolerance, request.min_snr)
    compiles = any(call.name == PASS_NAME for call in calls_in(stages))
    eager = _eager if confirms and find_spec("torch") else None
    trial = Trial(
        recipe,
        known,
        CheckOptions(final=True, tolerance=request.tolerance, min_snr=request.min_snr),
        spell(quick(stages)) if compiles else None,
        eager,
    )
    limits = [load_plugin(path).seconds for path in request.plugins]
    seconds = 0 if 0 in limits else max([*limits, *[_SECONDS_TO_COMPILE] * compiles], default=_SECONDS)
    return Campaign(trial, plan, seconds, _use_one_thread)


def sites_in(work: Investigation) -> list[RuleSite]:
    """Where the passes that have been run fired or declined."""
    with work.journal.visiting(0):
        work.source.require_runnable(work.journal, work.request.settings)
        arguments = work.inputs().values
    return rule_sites(work.journal, arguments, replace(work.request.settings, calls=1))


def _eager() -> Executor:
    from inspector.bridge.executor import EAGER_WITH_OUR_DRAWS

    return EAGER_WITH_OUR_DRAWS


def _use_one_thread() -> None:
    """The threads of PyTorch's pools do not survive a fork, and the programs are too small to need them."""
    os.environ.update(OMP_NUM_THREADS="1", TORCHINDUCTOR_COMPILE_THREADS="1")
    if sys.modules.get("torch"):
        sys.modules["torch"].set_num_threads(1)
    if inductor := sys.modules.get("torch._inductor.config"):
        inductor.compile_threads = 1  # type: ignore[attr-defined]
