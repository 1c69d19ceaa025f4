"""Past a limit, the alias analysis sums up a value's tensors. It must stay sound, and small."""

import pytest

from inspector.analysis import points_to
from inspector.analysis.aliases import Aliases
from inspector.formats.loading import load_text
from tests.pipelines import checked, operators, tensor

COUNT = points_to.MOST_LOCATIONS + 20


def source(lines):
    return "def forward(x: Tensor, n: int):\n" + "".join(f"    {line}\n" for line in lines)


def made():
    return [f"y{index} = x + {index}" for index in range(COUNT)]


def by_branches():
    return ["z = x * 1", *(line for index in range(COUNT) for line in (f"if n == {index}:", f"    z = y{index}"))]


def by_list():
    return [f"z = [{', '.join(f'y{index}' for index in range(COUNT))}][n]"]


@pytest.mark.parametrize("choice", [by_branches, by_list])
@pytest.mark.parametrize("chosen", [0, COUNT - 1])
def test_a_write_through_a_choice_among_many_is_kept(choice, chosen):
    text = source([*made(), *choice(), f"before = y{chosen} * 2", "z.add_(1)", f"return y{chosen} * 2 + before"])
    assert "add_" in operators(checked(text, "optimize", tensor(2), chosen))


@pytest.mark.parametrize("choice", [by_branches, by_list])
def test_each_candidate_may_alias_the_choice_and_no_set_is_large(choice):
    program = load_text(source([*made(), *choice(), "other = x - 1", "return z, other"]))
    aliases, (chosen, other) = Aliases(program), program.graph.results[0].node.inputs
    candidates = [node.output for node in program.graph.walk() if node.kind == "aten::add"]
    assert all(aliases.may_alias(chosen, each) and aliases.escapes(each) for each in candidates)
    assert not any(aliases.may_alias(other, each) for each in (chosen, *candidates))
    assert len(aliases.locations(chosen)) <= points_to.MOST_LOCATIONS + 1


def test_the_appends_to_a_list_are_one_step():
    lines = ["xs = [x]", *(f"xs.append(x + {index})" for index in range(5)), "y = torch.cat(xs)", "xs.append(y)"]
    journal = checked(source([*lines, "return torch.cat(xs)"]), "remove-list-mutation", tensor(2), 0)
    assert len(journal.steps) == 1 and "append" not in operators(journal)
