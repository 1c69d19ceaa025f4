import pytest

from tests.manual import PAGES, ROOT, commands, run_code, run_commands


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
