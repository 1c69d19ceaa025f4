import pytest

from tests.manual import ROOT, run_code


@pytest.mark.parametrize(("page", "verdict"), [("torchao.md", "lossy"), ("executorch.md", "same")])
def test_the_recipe_works(page, verdict):
    assert run_code(ROOT / "docs" / page, {})["recorder"].timeline.check().verdict == verdict
