import pytest


@pytest.fixture
def source(tmp_path):
    def write(text, name="program.py"):
        (tmp_path / name).write_text(f"import torch\n{text}")
        return str(tmp_path / name)

    return write
