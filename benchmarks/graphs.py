"""Programs of any size, in the shapes that make compilers slow. Each is TorchScript source of two 8x8 tensors."""

from collections.abc import Callable, Iterator

SHAPES: dict[str, Callable[[int], str]] = {}


def shape(lines: Callable[[int], Iterator[str]]) -> Callable[[int], str]:
    def source(size: int) -> str:
        return "def forward(x: Tensor, w: Tensor):\n" + "".join(f"    {line}\n" for line in lines(size))

    SHAPES[lines.__name__.replace("_", " ")] = source
    return source


@shape
def long(size: int) -> Iterator[str]:
    """A chain with something to fold and something dead in each link."""
    for index in range(size):
        yield from (f"dead = x + {index}", f"x = torch.tanh(x * (1 + {index % 7}) + w)")
    yield "return x"


@shape
def residual_blocks(size: int) -> Iterator[str]:
    """Ten operators a block, with a view, a write, repeated and dead work, and a skip over six blocks."""
    for index in range(size):
        yield from ["skip = x"] if index % 6 == 0 else []
        yield from ("gate = torch.mm(w, x.t())", "unused = x.exp()", "gate.clamp_min_(0.0)")
        yield "x = torch.tanh(gate * x.cos() - x.cos() + skip)"
    yield "return x"


@shape
def wide(size: int) -> Iterator[str]:
    yield from (f"y{index} = x * {index} + w" for index in range(size))
    yield f"return torch.stack([{', '.join(f'y{index}' for index in range(size))}])"


@shape
def heads(size: int) -> Iterator[str]:
    """One tensor feeds many layers, whose weights fold to constants."""
    yield from (f"y{index} = torch.linear(x, torch.full([8, 8], {index}.0)).relu()" for index in range(size))
    yield f"return torch.stack([{', '.join(f'y{index}' for index in range(size))}])"


@shape
def nested(size: int) -> Iterator[str]:
    """Towers of ten branches and loops inside one another."""
    for index in range(size):
        depth = "    " * (index % 10)
        yield depth + (f"if bool(w.sum() < {100 + index}):" if index % 2 else "for _ in range(w.dim() - 1):")
        yield f"{depth}    x = torch.tanh(x + w)"
    yield "return x"


@shape
def list_appends(size: int) -> Iterator[str]:
    yield "parts: list[Tensor] = []"
    yield from (f"parts.append(x * {index})" for index in range(size))
    yield "return torch.stack(parts)"


@shape
def list_reads(size: int) -> Iterator[str]:
    """Each element is made from the one before it."""
    yield "states = [x]"
    yield from (
        f"states.append(torch.tanh(states[{-1 if index % 2 else index}] + len(states)))" for index in range(size)
    )
    yield "return torch.stack(states)"


@shape
def indexed_writes(size: int) -> Iterator[str]:
    yield "y = x.clone()"
    yield from (f"y[{index % 8}] = torch.tanh(y[{(index + 3) % 8}] + w[{index % 5}])" for index in range(size))
    yield "return y"


@shape
def writes_in_place(size: int) -> Iterator[str]:
    yield "y = x.clone()"
    yield from (f"y.add_(w, alpha={index}).tanh_()" for index in range(size))
    yield "return y"


@shape
def reads_between_writes(size: int) -> Iterator[str]:
    yield "y = x.clone()"
    for _ in range(size):
        yield from ("y.tanh_()", "x = x * y")
    yield "return x"


@shape
def ifs(size: int) -> Iterator[str]:
    for index in range(size):
        yield from (f"if bool(x.sum() > {index % 9 - 4}):", f"    x = torch.tanh(x - {index % 3})")
    yield "return x"
