"""A recording with one of everything, made without any pass so that it stays the same.

`version-1.recording` was written from it. Never write that file again: it stands for those that users have.
"""

from dataclasses import replace

import numpy as np

from inspector.debug.check import Blame, CheckOptions, Coverage, Point, Report
from inspector.debug.observing import Place
from inspector.debug.verdicts import Comparison, Pair, Verdict
from inspector.debug.watching import UnrunBlock
from inspector.formats.recording.file import Recipe, Recording
from inspector.ir import edits, types
from inspector.ir.device import Device
from inspector.ir.dtypes import DType
from inspector.ir.editor import Editor
from inspector.ir.graph import Origin, SourceLocation
from inspector.ir.journal import Journal, Refusal, Status, Step, TensorChange
from inspector.ir.schema_table import overloads
from inspector.ir.tensor import PerChannel, PerTensor, Tensor
from inspector.ir.values import EnumMember, Missing, Object
from inspector.layout.folding import Folding
from inspector.runtime.context import Context
from inspector.runtime.operators import operator_for
from inspector.runtime.running import RunSettings
from inspector.workspace.engine.checking import Checked
from inspector.workspace.recordings.findings import of_check, worth_keeping
from inspector.workspace.recordings.view import View
from tests.debug.programs import Builder, nodes, tensor

RULE = "def flip(node, edit):\n    return Applied('Flipped.')\n"
BOXES = Folding(1, True, {"features.0": False, (3, 4): True}, {"head"})
VIEW = View(2, 1, (7,), "alias", (10.0, 20.5, 0.75), BOXES, [(9,)])


def quantized(values, quantizer, dtype=DType.QINT8):
    return replace(tensor(values, dtype.numpy), dtype=dtype, quantizer=quantizer)


def packed(name, *arguments):
    return operator_for(overloads(f"quantized::{name}")[0])(list(arguments), Context())


def slots():
    base, channels = tensor([[1, 2], [3, 4]]), PerChannel(np.array([0.5, 0.25]), np.array([0, 0]), 0)
    kernel = quantized([[[[3]]]], PerTensor(0.5, 0))
    return {
        "linear": packed("linear_prepack", quantized([[2, 0], [0, 8]], channels), tensor([1, -1])),
        "half": packed("linear_prepack_fp16", base, None),
        "conv": packed("conv2d_prepack", kernel, None, [1, 1], [0, 0], [1, 1], 1),
        "base": base,
        "view": replace(base.strided([2], [2], 1), device=Device("cuda", 1)),
        "odd": (float("-inf"), 1j, 2**70, True, "é", {1: [None]}, EnumMember("__torch__.E", "A", 1)),
        "dtypes": [Tensor.empty([1], dtype) for dtype in DType if not dtype.is_quantized and dtype.code <= 15],
    }


def program():
    build = Builder(slots=slots())
    call = build.editor.call
    build.editor.origin = Origin("head", SourceLocation("model.py", 2, 4))
    small = build("quantize_per_tensor", build.x, 0.5, 0, DType.QUINT8.code)
    y = build("dequantize", call("quantized::conv2d", small, build.attribute("conv"), 0.25, 0).output)
    y = call("quantized::linear_dynamic_fp16", y, build.attribute("half")).output
    small = build("quantize_per_tensor", y, 0.5, 0, DType.QUINT8.code)
    y = build("dequantize", call("quantized::linear", small, build.attribute("linear"), 0.5, 0).output)
    made = build.returning(build("neg", build("neg", y)))
    made.samples, made.notices = [tensor([[[[1, 2]]]])], ["A notice."]
    made.sources = {"model.py": "def forward(self, x):\n    return x\n"}
    return made


def harmless_edits(editor):
    """One of each kind that `drop_negation` does not make. None changes the result."""
    made, graph = editor.program, editor.program.graph
    outer = nodes(made, "aten::neg")[-1]
    with editor.before(graph.block.tail):
        spare = editor.insert("prim::Constant", [], [types.TENSOR], attributes={"value": Missing("<Tensor>")})
        branch = editor.insert("prim::If", [editor.constant(True)], [])
    editor.add_block(branch), editor.add_block(branch)
    editor.move(spare, outer)
    editor.set_attributes(spare, {"value": tensor([7])})
    editor.set_type(spare.output, types.TensorType(DType.FLOAT32, (1,), Device("cpu")))
    editor.set_inputs(outer, outer.inputs)
    editor.remove_output(editor.add_parameter(graph.block, types.INT, "extra"))
    editor.define_class(replace(made.classes["__torch__.M"], constants={"k": 3}, buffers=("base",)))
    twin = Object("__torch__.M", dict(made.root.slots), made.new_id())
    for edit in (
        edits.SetName(old=outer.output.name, new="result", value=outer.output.id),
        edits.SetRoot(old=made.root, new=twin),
        edits.SetSlots(old={"base": twin.slots["base"]}, new={"base": tensor([[0, 0], [0, 1]])}, object=twin.id),
    ):
        edit.apply(made)
        editor.edits.append(edit)


def drop_negation(editor):
    inner = nodes(editor.program, "aten::neg")[0]
    editor.replace(inner, inner.inputs[0])


def journal():
    made = Journal(program())
    rule, base = SourceLocation("my_pass.py", 1), made.program.root.slots["base"]

    def record(change, title, **fields):
        editor = Editor(made.program)
        change(editor)
        step = Step("flip", title, "Flipped.", edits=tuple(editor.edits), rule_source=rule, **fields)
        made.record(replace(step, replaced=tuple(editor.replaced.items())))

    made.begin_pass("tidy")
    record(harmless_edits, "harmless", copied=((1, 2),), provisional=True, tensors=(TensorChange("w", None, base),))
    made.passes[-1].refusals.append(Refusal(rule="flip", title="neg", reason="Shared.", subject=7, position=1))
    made.begin_pass("idle")
    made.begin_pass("mine")
    record(drop_negation, "guilty", subject=nodes(made.program, "aten::neg")[0].id, formula="-x = x")
    made.record(Step("flip", "skipped", "Left out.", status=Status.SKIPPED))
    made.record(Step("flip", "failed", "Traceback:\nValueError: no", status=Status.FAILED))
    return made


def results():
    place = Place(call=1, kind="output", path="0")
    pair = Pair(place, tensor([1]), tensor([-1]), 2.0, -6.0, Verdict.DIFFERENT, "is off", 9.0, 1e-7)
    evidence = Comparison(2, Verdict.DIFFERENT, "output 0 is off", [pair], None, ["attribute odd"])
    end = Comparison(4, Verdict.BROKEN, "a step failed", site=(7,))
    points = [Point(verdict + 1, verdict, 0.5, float("inf")) for verdict in Verdict]
    coverage = Coverage(["x"], ["zeros"], [UnrunBlock((5,), 1, "the else branch", False)], ["attribute odd"])
    report = Report(Verdict.BROKEN, Blame(2, "mine", 2, evidence), end, points, coverage, "x", [tensor([1])])
    return of_check(Checked(CheckOptions(final=True, hunt=True, tolerance=0.25, end=4), report))


def everything():
    settings = RunSettings(calls=2, engine="qnnpack", seed=7)
    recipe = Recipe(("tidy", "idle", "mine"), frozenset({"fp16-cast"}), frozenset({3}), settings, 0.25)
    return Recording(journal(), recipe, VIEW.to_json(), rules={"my_pass.py": RULE}, results=worth_keeping(results()))
