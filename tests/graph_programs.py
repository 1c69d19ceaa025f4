"""Programs that the tests of the drawing and its overlays share."""

from inspector.formats.inputs import InputSpec, parse_devices
from inspector.ir.graph import Origin
from inspector.ir.values import Object
from inspector.workspace.engine.investigation import Investigation
from inspector.workspace.engine.request import Request
from inspector.workspace.jobs import steps
from tests.pipelines import program_of

TRAVEL = """
def travel(first: Tensor, table: Tensor, shift: Tensor, far: bool, trips: int):
    start = first.sigmoid()
    if far:
        start = start.cuda()
    total = torch.ones_like(first)
    moved = table.cuda()
    for _ in range(trips):
        total = torch.exp(total).cuda()
        moved = moved * moved
    wrong = moved - shift
    return wrong.cpu(), start, total
"""
TRAVEL_INPUTS = InputSpec(shapes=((3, 3), (3, 3), (3,), None, None), devices=parse_devices("cpu,cpu,cpu,?,?"))

SCRATCH = """
def scratch(source: Tensor, target: Tensor):
    page = source.clone()
    line = page[0]
    margin = page[:, 1]
    edge = page[:, 2]
    turned = page.t()
    before = turned.sum()
    line.mul_(2.0)
    target[2].copy_(margin)
    after = turned.max()
    other, _ = source.cos().chunk(2)
    return before + after + other, edge.sum()
"""
SCRATCH_INPUTS = InputSpec(shapes=((3, 3), (4, 3)))


def investigated(folder, source, position=0, **fields):
    """An investigation of some source, with its passes run."""
    (path := folder / "program.py").write_text(source)
    work = Investigation(Request((path,), **fields))
    steps.record(work, lambda message: None)
    work.seek(position)
    return work


def named(program, name):
    """The sites of the values that the source called so, in program order."""
    return [(v.id,) for node in program.graph.walk(ends=True) for v in node.outputs if v.base_name == name]


def transformer(layers=4, mask_scope="model"):
    """As export writes a decoder: masks first, and an assertion and a cast that does nothing before each norm."""
    lines, scopes, data = [], [], "Float(2, 9, 8)"

    def add(scope, call, type_=data):
        lines.append(f"  %v{len(lines)} : {type_} = {call}" if type_ else f"   = {call}")
        scopes.append(scope)
        return f"%v{len(lines) - 1}"

    def constant(value, type_="int"):
        return add("", f"prim::Constant[value={value}]()" if value is not None else "prim::Constant()", type_)

    none, no, one, two, float32 = constant(None, "NoneType"), constant(0, "bool"), constant(1), constant(2), constant(6)
    zero = constant(0.0, "float")
    mask = "%tokens"
    for _ in range(8):
        mask = add(mask_scope, f"aten::cumsum({mask}, {one}, {none})", "Long(2, 9)")
    mask = add(mask_scope, f"aten::ne({mask}, {one})", "Bool(2, 9)")
    x = add("model.embed", f"aten::embedding(%table, %tokens, {one}, {no}, {no})")
    for layer in range(layers):
        at = f"model.layers.{layer}"
        add(f"{at}.norm", f"aten::_assert_tensor_metadata({x}, {none}, {none}, {float32}, {none}, {none})", "")
        x = add(f"{at}.norm", f"aten::to({x}, {float32}, {no}, {no}, {none})")
        normed = add(f"{at}.norm", f"aten::mul({x}, {add(f'{at}.norm', f'aten::rsqrt({x})')})")
        heads = []
        for name in "qkv":
            made = add(f"{at}.attn.{name}", f"aten::linear({normed}, %table, {none})")
            made = add(f"{at}.attn", f"aten::unsqueeze({made}, {one})")
            heads.append(add(f"{at}.attn", f"aten::transpose({made}, {one}, {two})"))
        call = f"aten::scaled_dot_product_attention({', '.join(heads)}, {mask}, {zero}, {no}, {none}, {no})"
        made = add(f"{at}.attn.o", f"aten::linear({add(f'{at}.attn', call)}, %table, {none})")
        x = add(at, f"aten::add({x}, {made}, {one})")
    x = add("head", f"aten::linear({x}, %table, {none})")
    head = "graph(%self : __torch__.Model, %tokens : Long(2, 9), %table : Float(8, 8)):"
    program = program_of("\n".join([head, *lines, f"  return ({x})"]))
    for node, scope in zip(program.graph.walk(), scopes, strict=True):
        node.origin = Origin(scope)
    stack = Object("torch.nn.ModuleList", {str(layer): Object("Layer") for layer in range(layers)})
    program.set_root(Object("Model", {"model": Object("Decoder", {"layers": stack})}))
    return program
