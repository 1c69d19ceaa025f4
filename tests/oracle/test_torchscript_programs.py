"""Programs compiled from source, and from the archive that PyTorch saves of them, give what eager PyTorch gives."""

import importlib.util
import re
import sys

import pytest
import torch

from inspector.formats.loading import load, load_text
from tests.formats.torchscript.samples import PROGRAMS
from tests.oracle.test_torchscript_models import assert_same_as_eager

CASES = re.findall(r"^def (case_\w+)", PROGRAMS, re.MULTILINE)


@pytest.fixture(scope="module")
def eager(tmp_path_factory):
    path = tmp_path_factory.mktemp("programs") / "sample_programs.py"
    path.write_text(PROGRAMS, encoding="utf-8")
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def check_on_all_paths(program, function):
    torch.manual_seed(0)
    for n in range(4):
        for flag in (False, True):
            assert_same_as_eager(program, function, [torch.randn(4, 4), torch.randn(4, 4), n, flag])


@pytest.mark.parametrize("name", CASES)
def test_source(eager, name):
    check_on_all_paths(load_text(PROGRAMS, name), getattr(eager, name))


# The `python` cases are those that we compile and PyTorch's own compiler refuses.
@pytest.mark.parametrize("name", [name for name in CASES if "python" not in name])
def test_archive(eager, name, tmp_path):
    torch.jit.script(getattr(eager, name)).save(str(tmp_path / "model.pt"))
    check_on_all_paths(load(tmp_path / "model.pt"), getattr(eager, name))
