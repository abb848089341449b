"""The report, in headless Chromium."""

import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from scipy.spatial.distance import cdist

from graphembed_service.analysis.maps import flat_map, nearest_rows
from graphembed_service.core.context import Context
from graphembed_service.core.decoder import similarity_decoder
from graphembed_service.core.embedding import Geometry
from graphembed_service.numerics.decoders import score
from tests.graphs import communities
from tests.replica import until

MARKUP = '</script><img src=x onerror="window.ran=1"><b>{{7*7}}&amp;'
# The first frame brings the resize, which clears the canvas, and the second draws it.
DRAWN = "async () => { for (const _ of [1, 2]) await new Promise(requestAnimationFrame) }"
INKED = "() => pen.getImageData(0, 0, canvas.width, canvas.height).data.filter((x) => x).length"


@pytest.fixture
def show():
    """Open a report. Any error in it, or request for another file, fails the test."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))

        def open_report(name="report.html"):
            page.goto(address := Path(name).resolve().as_uri())
            page.on("request", lambda request: request.url == address or faults.append(request.url))
            page.evaluate(DRAWN)
            return page

        yield open_report
        browser.close()
    assert not faults


def position(page, name):
    x, y = page.evaluate("(name) => placeOf(names.indexOf(name))", name)
    box = page.locator("#map").bounding_box()
    return box["x"] + x, box["y"] + y


@pytest.mark.parametrize("geometry", Geometry)
@pytest.mark.parametrize("size", [2, 129, 1500])
def test_nearest_are_those_of_a_plain_search(geometry, size):
    vectors = np.random.default_rng(0).uniform(-0.4, 0.4, (size, 5))

    rows, _ = nearest_rows(vectors, geometry, Context())

    for at in range(0, size, 43):
        order = np.argsort(-score(similarity_decoder(geometry), vectors[at], vectors))
        assert rows[at].tolist() == order[1:11].tolist()


def test_map_keeps_groups_apart_that_no_flat_projection_does():
    groups = np.arange(2000) // 50
    vectors = np.eye(40)[groups] + np.random.default_rng(0).normal(0, 0.08, (2000, 40))
    nearest, _ = nearest_rows(vectors, Geometry.COSINE, Context())

    points = flat_map(vectors, Geometry.COSINE, nearest, Context())

    assert np.mean(groups[np.argsort(cdist(points, points))[:, 1:6]] == groups[:, None]) > 0.97


def test_map_answers_to_the_user_and_markup_stays_text(cli, show):
    graph = nx.relabel_nodes(communities(), lambda key: MARKUP if key == 7 else f"n{key}")
    nx.to_pandas_edgelist(graph).to_csv("<i>edges.csv", index=False)
    labels = {"node": list(graph), "label": [MARKUP[: 20 + at // 50] for at in range(300)]}
    pd.DataFrame(labels).to_csv("labels.csv", index=False)
    assert cli("report", "<i>edges.csv", "--labels", "labels.csv", "--dimensions", 16).code == 0
    page = show()

    page.fill("#search", "ONERROR")
    page.press("#search", "Enter")
    assert page.inner_text("#heading") == f"Nearest to {MARKUP}, by cosine"
    assert all(int(name[1:]) < 50 for name in page.locator("#list .name").all_inner_texts())

    page.mouse.move(*position(page, MARKUP))
    assert page.text_content("#tip") == f"{MARKUP} · Class: {MARKUP[:20].strip()}"
    before = np.subtract(position(page, "n200"), position(page, MARKUP))
    page.mouse.wheel(0, -400)
    until(lambda: page.evaluate("view.zoom > 1"))
    assert np.allclose(np.subtract(position(page, "n200"), position(page, MARKUP)), np.e * before)

    page.click("#reset")
    page.mouse.click(*position(page, "n200"))
    assert page.inner_text("#heading").startswith("Nearest to n2")
    assert page.locator("#legend li").count() == 6
    page.select_option("#colouring", "Cluster")
    assert page.locator("#legend li").count() == 9

    page.evaluate(DRAWN)
    assert page.evaluate(INKED) > 5000
    assert page.inner_text("h1") == "<i>edges.csv"
    assert (page.evaluate("window.ran"), page.locator("b").count()) == (None, 0)
    assert page.locator("#quality td:first-child").all_inner_texts() == [
        "netmf",
        "fastrp",
        "degree",
    ]


def test_job_shows_its_stored_vectors_in_the_disk_and_its_runs(db, cli, logged_in, show):
    db.add(nx.bfs_tree(nx.balanced_tree(3, 3), 0).reverse().edges)
    db("MATCH (n:N) SET n.title = 'Title ' + n.k")
    settings = 'relationships = ["R"]\ndirection = "directed"\nmethod = "poincare"'
    Path("graphembed.toml").write_text(f'[jobs.a]\nnodes = {{ N = "k" }}\n{settings}')
    assert "Run it first" in cli("report", "a").err
    cli("run", "a")
    db.add([(100, 5)])
    cli("run", "a")

    assert cli("report", "a", "--caption", "title").code == 0

    page = show()
    page.mouse.click(*position(page, "Title 5 (5)"))
    expected = cli("similar", "a", 5, "--json").json()["results"]
    shown = page.locator("#list .name").all_inner_texts()
    assert [name.split("(")[-1].strip(")") for name in shown] == [str(e["key"]) for e in expected]
    assert page.evaluate("edges.length / 2") == 40
    assert page.evaluate("Math.hypot(points[0], points[1])") < 0.5
    assert page.locator("#runs img").evaluate("(image) => image.naturalWidth") > 0
