"""A reproducer as a script for a bug report. It needs PyTorch alone, and fails for as long as the bug is there."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from inspector.debug.graph_diff.stages import without_calls
from inspector.debug.reduction.literals import Literals, Uniform
from inspector.debug.reduction.python_source import identifier, module_source, tensor_lines
from inspector.debug.reduction.reduce import Reduction
from inspector.errors import InspectorError
from inspector.formats.recording.file import Recording
from inspector.ir.graph import Node
from inspector.ir.journal import Status
from inspector.ir.program import Program
from inspector.ir.tensor import Storage, Tensor
from inspector.passes.inductor_settings import PASS_NAME, compile_call, options_from

_SECONDS = 300
_OBSERVE = '''def observe(model):
    """The results, the inputs as they were left, and which of those share memory."""
    torch.manual_seed(0)
    for _ in range({calls}):
        inputs = make_inputs()
        results = model(*inputs)
    values = [value for value in tree_leaves((results, inputs)) if value is not None]
    memory = [value.untyped_storage().data_ptr() for value in values if torch.is_tensor(value) and value.numel()]
    return {{"values": values, "shared memory": [memory.index(each) for each in memory]}}
'''


def bug_report(reduction: Reduction) -> str:
    """It runs the guilty pass itself if that is PyTorch's and is seen to fail so, and else spells out its result."""
    recording, blame = reduction.recording, reduction.blame
    step = recording.journal.step(blame.step)
    summary = f"{blame.pass_name}: {step.reason.strip().rpartition(chr(10))[2]}\nThen {blame.reason}."
    write = partial(script_of, recording, blame.step, summary=summary, drawn=reduction.drawn)
    with recording.journal.visiting(0):
        guilty = str(compile_call(recording.recipe.pipeline) or blame.pass_name)
        compiler = compiler_of(guilty, recording.program) if recording.is_reproducer else []
    if compiler and shows_a_difference(script := write(compiler=compiler)):
        return script
    if step.status is Status.FAILED or step.real:
        raise InspectorError("the guilty step leaves no program that a script could spell out; save a recording")
    return write()


def script_of(
    recording: Recording,
    position: int | None = None,
    *,
    compiler: Sequence[str] = (),
    summary: str = "",
    drawn: Mapping[Storage, Uniform] | None = None,
) -> str:
    """A script that compares the program as loaded, on its samples, with what became of it.

    `compiler` is the lines that make `optimized` from `model`. Without them the script spells out the program at
    `position`, by default the end. `drawn` says which tensors are random numbers.
    """
    journal, literals = recording.journal, Literals(drawn or {})
    with journal.visiting(0):
        program = without_calls(journal.program)
    parts = [module_source(program, "Model", literals)]
    if not compiler:
        with journal.visiting(len(journal.steps) if position is None else position):
            parts.append(module_source(without_calls(journal.program), "Optimized", literals))
    parts += [_inputs(program, literals), _OBSERVE.format(calls=recording.recipe.settings.calls)]
    steps = ["model = Model().eval()", "expected = observe(model)"]
    steps += ["model = Model().eval()", *compiler] if compiler else ["optimized = Optimized().eval()"]
    steps.append("torch.testing.assert_close(observe(optimized), expected, equal_nan=True)")
    # A summary quotes the user's file and must stay text, so it is comments, and too late to declare an encoding.
    comments = [f"# {line}" for line in re.findall(r"[^\x00-\x1f]+", summary)]
    head = ['"""This raises for as long as the optimized model differs from the model."""', "", *comments]
    head += literals.imports()
    head += ["from torch.utils._pytree import tree_leaves", "", "aten = torch.ops.aten", ""]
    return "\n\n".join(["\n".join(head), *parts, *literals.helpers(), *literals.data(), "\n".join([*steps, ""])])


def compiler_of(pass_name: str, program: Program) -> list[str]:
    """The lines that run one of PyTorch's own passes on `model`; none for any other pass."""
    if pass_name.startswith(PASS_NAME) and (call := compile_call([pass_name])):
        settings = options_from(call.options.get("config", ())).items()
        lines = ["import torch._inductor.config"] if settings else []
        lines += [f"torch._inductor.config.{name} = {value!r}" for name, value in settings]
        return [*lines, "torch.set_grad_enabled(False)", "optimized = torch.compile(model)"]
    if not re.fullmatch(r"torch:\w+", pass_name, re.ASCII):
        return []
    name, is_frozen = pass_name.removeprefix("torch:"), any(map(_is_weight, program.graph.walk()))
    lines = ["optimized = torch.jit.script(model)"]
    if is_frozen or name == "freeze_module":
        lines.append("optimized = torch.jit._recursive.wrap_cpp_module(torch._C._freeze_module(optimized._c))")
    if name != "freeze_module":
        lines.append(f"torch._C._jit_pass_{name}(optimized.graph)")
    return [*lines, "torch._C._set_graph_executor_optimize(False)  # No other pass runs."]


def _is_weight(node: Node) -> bool:
    return isinstance(node.attributes.get("value"), Tensor)


def shows_a_difference(script: str) -> bool:
    """Whether a script of ours gets as far as its comparison, and fails there."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "reproducer.py")
        path.write_text(script, "utf-8")
        try:
            done = subprocess.run([sys.executable, path], capture_output=True, timeout=_SECONDS, check=False)
        except subprocess.TimeoutExpired:
            return False
    return done.returncode != 0 and b"assert_close(observe(optimized)" in done.stderr


def _inputs(program: Program, literals: Literals) -> str:
    taken = {"uniform", "unpack", "memory0", "memory1", "memory2"}
    names = [identifier(value.base_name or "x", taken) for value in program.arguments]
    lines = tensor_lines(list(zip(names, program.samples or [], strict=False)), literals)
    body = [*(f"{name} = {text}" for name, text in lines), f"return [{', '.join(names)}]"]
    return "\n".join(["def make_inputs():", *(f"    {line}" for line in body), ""])
