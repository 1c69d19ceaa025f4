"""The PyTorch setting that avoids a pass, from the narrowest that there is."""

from inspector.bridge.inductor import hooks

_CONFIG = "torch._inductor.config"
_PHASE_SWITCHES = {
    "pre_grad": "use_pre_grad_passes",
    "joint_graph": "use_joint_graph_passes",
    "freezing": "freezing",
    "post_grad": "use_post_grad_passes",
}


def remedy_for(phase: str | None, label: str | None = None, own: str | None = None, is_pattern: bool = False) -> str:
    """`label` is the name by which Inductor can disable the pass, and `own` the name of a pass of the user's."""
    if own:
        return f"{own} is not PyTorch's own pass: mend it, or take it out of {_CONFIG}."
    if label:
        return f'{_CONFIG}.disabled_passes = "{label}" leaves out the pass.'
    if is_pattern and phase != "freezing":
        return f"{_CONFIG}.pattern_matcher = False leaves out the patterns."
    if phase in _PHASE_SWITCHES and hooks.has_option(_PHASE_SWITCHES[phase]):
        return f"{_CONFIG}.{_PHASE_SWITCHES[phase]} = False leaves out the phase."
    if phase == "aot":
        return 'torch.compile(backend="eager") does not go through AOT, and compiles nothing.'
    if phase in ("decomposition", "codegen"):
        return "No setting leaves out this alone; torch.compiler.disable keeps the code that it comes from in eager."
    return ""
