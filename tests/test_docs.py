"""The manual's examples work, and its links lead somewhere."""

import doctest
import re
from pathlib import Path

import pytest

from graphembed_service import Job
from graphembed_service.jobs.job_file import load_jobs

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_examples_run_as_printed(page):
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page, None, 0)

    failed, attempted = doctest.DocTestRunner().run(examples)

    assert attempted
    assert not failed


@pytest.mark.parametrize(
    "text",
    [text for page in PAGES for text in blocks(page, "toml") if text.startswith("[jobs")],
    ids=lambda text: text.split()[0],
)
def test_job_files_load(tmp_path, text):
    (path := tmp_path / "graphembed.toml").write_text(text, encoding="utf-8")

    assert load_jobs(path)


def test_each_setting_of_a_job_is_explained():
    explained = set(re.findall(r"^\| `(\w+)` \|", PAGES["docs/jobs.md"], re.MULTILINE))

    assert explained == set(Job.model_fields) - {"name"}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*\.md)?(?:#([\w-]+))?\)", PAGES[page]):
        text = ((ROOT / page).parent / name).read_text("utf-8") if name else PAGES[page]
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)

        assert not anchor or anchor in [heading.replace(" ", "-") for heading in headings]
