"""The manual's examples work, and its links lead somewhere."""

import doctest
import re
import shlex
import tomllib
from pathlib import Path

import jsonschema
import pytest

from graphembed_service.jobs.job_file import load_jobs
from graphembed_service.jobs.job_schema import job_file_schema
from scripts.write_reference import reference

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
def test_job_files_load_and_fit_the_schema(tmp_path, text):
    (path := tmp_path / "graphembed.toml").write_text(text, encoding="utf-8")

    assert load_jobs(path)
    jsonschema.validate(tomllib.loads(text), job_file_schema())


def test_reference_is_what_the_code_says():
    assert PAGES["docs/reference.md"] == reference(), "Run: python -m scripts.write_reference"


@pytest.mark.parametrize("page", [page for page in PAGES if "walkthroughs/" in page])
def test_walkthrough_runs_as_printed(db, cli, logged_in, page):
    """Cypher is sent, commands are run, and each line of a `text` block has to be in the output."""
    output = ""
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGES[page], re.DOTALL):
        if language == "cypher":
            output = str([db(statement) for statement in text.split(";\n") if statement.strip()])
        elif language == "toml":
            Path("graphembed.toml").write_text(text, encoding="utf-8")
        elif language == "sh":
            commands = [shlex.split(line, comments=True) for line in text.splitlines()]
            outcomes = [cli(*words[1:]) for words in commands]
            for line, outcome in zip(text.splitlines(), outcomes, strict=True):
                assert outcome.code == ("# fails" in line), outcome.err
            output = "".join(outcome.out + outcome.err for outcome in outcomes)
        else:
            for line in text.splitlines():
                parts = (re.escape(" ".join(part.split())) for part in line.split("..."))
                assert re.search(".*".join(parts), " ".join(output.split())), output


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*\.md)?(?:#([\w-]+))?\)", PAGES[page]):
        text = ((ROOT / page).parent / name).read_text("utf-8") if name else PAGES[page]
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)

        assert not anchor or anchor in [heading.replace(" ", "-") for heading in headings]
