import sys
from types import ModuleType

import pytest
import torch

from tests.manual import PAGES, ROOT, blocks, commands, run_code, run_commands


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page, True)], ids=lambda page: page.name)
def test_the_commands_that_need_torch_work(page, qapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_commands(commands(page, with_torch=True))


@pytest.mark.filterwarnings("error:the passes changed nothing")
def test_the_python_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = []
    monkeypatch.setattr("inspector.api.launching.open_window", lambda save, name: shown.append(name))
    run_code(ROOT / "docs" / "python.md", {})["test_my_pass"]()
    assert shown == ["Sequential"] and (tmp_path / "quantized.recording").exists()


def test_the_fx_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_code(ROOT / "docs" / "fx.md", {})["report"].rule == "scale_first: pattern"


@pytest.mark.skipif(not torch.__version__.startswith("2.13"), reason="the miscompile is that release's")
def test_the_guide_to_torch_compile_shows_what_is_printed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "compile-changed-my-output.md"
    monkeypatch.setitem(sys.modules, "page", module := ModuleType("page"))  # Dynamo imports a function's module.
    printed = str(run_code(page, vars(module))["report"]).splitlines()
    assert {line for line in blocks(page, "text")[0].splitlines() if ".py:" not in line} <= set(printed)


def test_the_guide_to_passes_shows_what_is_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs" / "is-my-pass-right.md"
    found = {str(report).splitlines()[0] for report in run_code(page, {})["found"]}
    assert set(blocks(page, "text")[0].splitlines()) <= found
