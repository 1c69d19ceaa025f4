"""Seeded random programs: valid ones compute what Python computes, and damaged ones give only our own error."""

import random
import re
from contextlib import suppress

import pytest

from inspector.errors import InspectorError, RunError
from inspector.formats.archive import Archive
from inspector.formats.torchscript.archive import read_torchscript
from inspector.formats.torchscript.source import compile_source
from inspector.ir.verifier import verify
from tests.formats.torchscript.samples import FIXTURES, PROGRAMS, compiled, entries_of, results, write_archive

TOKEN = re.compile(r'\w+|"[^"\n]*"|\s+|.')
PREAMBLE, *CASES = re.split(r"^(?=def case_)", PROGRAMS, flags=re.MULTILINE)
ODD = ["None", "[]", "()", "{}", "...", "*x", "-1", "0", "1.5", '""', "True", "torch", "x.T", "(x, 1)", "[[]]", "self"]


def random_block(rng, depth, in_loop):
    def variable():
        return rng.choice("abc")

    def test():
        plain = f"{variable()} % {rng.randint(2, 4)} == {rng.randint(0, 1)}"
        return rng.choice([plain, plain, f"not {plain}", f"{plain} or a > b", f"m is not None and m < {variable()}"])

    def nested(header, looping=in_loop):
        return [header, *(f" {line}" for line in random_block(rng, depth - 1, looping))]

    def counted():
        return [f"k{depth} = 0", f"while k{depth} < 3 and ({test()} or c > 2):", f" k{depth} += 1", *nested("", True)]

    simple = [
        lambda: [f"{variable()} = ({variable()} * 3 + {variable()} + 1) % 17"],
        lambda: [f"a, b = b, {variable()} + 1"],
        lambda: [f"log.append({variable()})"],
        lambda: ["pass" if in_loop else f"m = {variable()} if {test()} else None"],
        lambda: ["if m is not None:", " c += m"],
    ]
    compound = [
        lambda: nested(f"if {test()}:"),
        lambda: nested(f"if {test()}:") + nested("else:"),
        lambda: nested(f"if {test()}:") + nested(f"elif {test()}:"),
        lambda: nested(f"for {rng.choice('ic')} in range({variable()} % 4):", True),
        lambda: nested("for b in (a, 2):", True),
        lambda: nested("with torch.no_grad():"),
        counted,
    ]
    lines = [line for _ in range(rng.randint(1, 3)) for line in rng.choice(simple + compound * (depth > 0))()]
    if depth < 3 and rng.random() < 0.4:
        lines.append(rng.choice(["return a, b, c, log", "raise ValueError()", *["break", "continue"] * 2 * in_loop]))
    return lines


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (ValueError, RunError):
        return "raised"


@pytest.mark.parametrize("seed", range(4))
def test_random_control_flow_computes_what_python_does(seed):
    rng = random.Random(seed)
    for _ in range(25):
        body = ["log = [0]", "m = a if c > 1 else None", *random_block(rng, 3, False), "return a, b, c, log"]
        text = "def f(a: int, b: int, c: int):\n " + "\n ".join(body)
        program, namespace = compiled(text), {"torch": type("torch", (), {"no_grad": suppress})}
        exec(text, namespace)
        for _ in range(6):
            arguments = [rng.randrange(8) for _ in range(3)]
            assert outcome(results, program, *arguments) == outcome(namespace["f"], *arguments), text


def mutated(rng, text, words):
    tokens = TOKEN.findall(text)
    places = [index for index, token in enumerate(tokens) if token[0].isalnum() or token[0] in '_"']
    for index in rng.choices(places, k=rng.randint(1, 2) if places else 0):
        tokens[index] = rng.choice(rng.choice([ODD, words, [tokens[place] for place in places]]))
    return "".join(tokens)


@pytest.mark.parametrize("seed", range(4))
def test_odd_source_is_refused_or_compiles_to_a_sound_graph(seed):
    rng, words, accepted = random.Random(seed), re.findall(r"\w+", PROGRAMS), 0
    for _ in range(100):
        case = rng.choice(CASES)
        text = PREAMBLE + mutated(rng, case, words) if rng.random() < 0.8 else mutated(rng, PREAMBLE, words) + case
        with suppress(InspectorError):
            assert verify(compile_source(text, "odd.py")) is None, text
            accepted += 1
    assert accepted


@pytest.mark.parametrize("name", ["everything", "hooked", "located", "quantized", "quantized_frozen"])
def test_a_damaged_archive_gives_only_our_own_error(name, tmp_path, seed=0):
    rng, entries, refused = random.Random(seed), entries_of(FIXTURES / f"{name}.pt"), 0
    for _ in range(30):
        key = rng.choice([key for key in entries if key.endswith((".py", "pkl"))])
        data = bytearray(entries[key])
        if key.endswith(".py"):
            data = mutated(rng, data.decode(), ["int", "Tensor", "forward", "__torch__"]).encode()
        else:
            data[rng.randrange(len(data))] = rng.choice([*data, rng.randrange(256)])
        path = write_archive(tmp_path / "model.pt", entries | {key: bytes(data)})
        try:
            verify(read_torchscript(Archive(path.read_bytes())))
        except InspectorError:
            refused += 1
    assert refused
