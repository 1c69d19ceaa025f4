"""Running passes on text, and running the program before and after."""

import re
import textwrap

import numpy as np

from inspector.debug.graph_diff.stages import add_stage, without_calls
from inspector.formats.loading import load_text
from inspector.formats.outputs import output_arrays
from inspector.ir.journal import Journal, Status
from inspector.ir.printer import print_graph
from inspector.ir.tensor import Tensor
from inspector.passes.options import Options
from inspector.passes.pipeline import run_pipeline
from inspector.runtime.running import RunSettings, run


def program_of(text):
    """IR text, or the source of `forward`, with its imports understood."""
    text = textwrap.dedent(text).strip() + "\n"
    return load_text(
        text if text.startswith(("graph", "import")) else f"import torch\nfrom torch import Tensor\n{text}"
    )


def journal_of(program, passes, **options):
    journal = Journal(program_of(program) if isinstance(program, str) else program)
    run_pipeline(journal, passes.split(","), Options(**options))
    assert [step.reason for step in journal.steps if step.status is Status.FAILED] == []
    return journal


def normalized(text):
    """IR text with its values numbered in order, so that two graphs compare by structure."""
    names = {}
    return re.sub(r"%[\w.]+", lambda name: f"%{names.setdefault(name[0], len(names))}", textwrap.dedent(text).strip())


def assert_becomes(before, passes, after):
    assert normalized(print_graph(journal_of(before, passes).program.graph)) == normalized(after)


def operators(journal):
    return [node.kind.split("::")[1] for node in journal.program.graph.walk() if node.kind != "prim::Constant"]


def refusals(journal):
    return " ".join(refusal.reason for run_ in journal.passes for refusal in run_.refusals)


def tensor(*sizes, dtype="f4", seed=0):
    return Tensor.of(np.random.default_rng([seed, *sizes]).normal(size=sizes).astype(dtype))


def outputs(program, arguments, calls=2):
    return output_arrays(run(program, arguments, RunSettings(calls)))


def assert_same_outputs(got, want, tolerance=0.0):
    assert got.keys() == want.keys()
    for name, array in want.items():
        assert (got[name].dtype, got[name].shape) == (array.dtype, array.shape), name
        if tolerance and array.dtype.kind == "f":
            scale = np.abs(array[np.isfinite(array)]).max(initial=0)
            np.testing.assert_allclose(got[name], array, rtol=0, atol=tolerance * scale, err_msg=name)
        else:
            assert got[name].tobytes() == array.tobytes(), name


def checked(program, passes, *arguments, tolerance=0.0):
    """The journal of these passes, once it is seen that they leave the results, over two calls, as they were."""
    program = program_of(program) if isinstance(program, str) else program
    want = outputs(program, arguments)
    journal = journal_of(program, passes)
    assert_same_outputs(outputs(program, arguments), want, tolerance)
    return journal


def journal_of_stages(stages):
    """Each program, with its name, is a pass; the first, which is the reference, has no steps."""
    journal = Journal(without_calls(stages[0][1]))
    for index, (name, program) in enumerate(stages):
        add_stage(journal, name, program if index and program is not stages[index - 1][1] else None)
    return journal
