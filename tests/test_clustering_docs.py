"""The examples in the pages on clustering give what those pages say."""

import doctest
import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["tutorial-spectra.md", "methods/clustering.md"])
def test_examples_run_as_printed(page):
    blocks = re.findall(r"```pycon\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks), {}, page, None, 0)

    failed, attempted = doctest.DocTestRunner().run(examples)

    assert attempted
    assert not failed
