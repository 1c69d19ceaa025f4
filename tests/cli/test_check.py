import json

import numpy as np
import pytest

from inspector.cli.main import main

VIEW_WRITE = "def f(x):\n    y = torch.exp(x) + 1\n    y.flatten().mul_(2)\n    return torch.sin(y)\n"
FAULTY = ["--shapes", "2x3", "-p", "dce", "--fault", "missing-alias-annotations"]


def report(capsys, *arguments, status):
    assert main(["check", *arguments, "--json"]) == status
    return json.loads(capsys.readouterr().out, parse_constant=pytest.fail)


def test_one_file_is_frozen_by_default(capsys):
    found = report(capsys, "example:conv-bn", status=0)
    assert (found["verdict"], found["first_bad"]) == ("same", None)
    assert found["steps"] > 0 and found["values"][0]["snr"] > 100 and found["coverage"]["never_ran"]


def test_the_blamed_step_can_be_skipped_or_stopped_before(capsys, source):
    path = source(VIEW_WRITE)
    blame = report(capsys, path, *FAULTY, status=1)["first_bad"]
    assert (blame["stage"], blame["pass"]) == (0, "dce")
    assert report(capsys, path, *FAULTY, "--skip", str(blame["step"]), status=0)["verdict"] == "same"
    assert report(capsys, path, *FAULTY, "--step", str(blame["step"] - 1), status=0)["verdict"] == "same"


def test_several_files_are_stages_counted_from_zero(capsys, source):
    good, bad = source("def f(x):\n    return x + x", "a.py"), source("def f(x):\n    return x * x", "b.py")
    found = report(capsys, good, good, bad, good, "--shapes", "3", "--values", status=1)
    assert (found["first_bad"]["stage"], found["first_bad"]["pass"]) == (2, "b.py")
    assert found["first_divergence"]["value"].startswith("aten::mul")


def test_the_text_names_the_step_its_rule_and_the_coverage(capsys, source):
    assert main(["check", source(VIEW_WRITE), *FAULTY, "--values"]) == 1
    text = capsys.readouterr().out
    assert text.startswith("different: output 0 is off by")
    assert all(part in text for part in ("in dce: mul_", "dce.py", "--skip", "diverge: aten::sin", "Inputs: x"))


def test_text_from_the_file_is_not_markup(capsys, source):
    good, bad = (
        source("def f(x):\n    return {'[/b]': x}", "a.py"),
        source("def f(x):\n    return {'[/b]': -x}", "b.py"),
    )
    assert main(["check", good, bad, "--shapes", "3"]) == 1
    assert capsys.readouterr().out.count("output [/b]") == 3


def test_hunting_and_tolerance(capsys, source, tmp_path):
    np.savez(tmp_path / "in.npz", np.ones(3, np.float32))
    files = source("def f(x):\n    return x.abs()", "a.py"), source("def f(x):\n    return x * 1.01", "b.py")
    given = *files, "--inputs", str(tmp_path / "in.npz"), "--tolerance", "0.1"
    assert report(capsys, *given, status=0)["verdict"] == "same"
    assert "random values" in report(capsys, *given, "--hunt", status=1)["inputs"]


@pytest.mark.parametrize(
    ("flags", "message"), [(["--shapes", "3"], "as loaded raises"), (["--tolerance", "nan"], "not a number")]
)
def test_unusable_input_gets_one_message(capsys, source, flags, message):
    assert main(["check", source("def f(x):\n    return x.view(7)"), *flags]) == 2
    out, error = capsys.readouterr()
    assert not out and message in error and error.count("\n") == 1
