"""Every statement that `graphembed cypher` prints, run as a user would paste it."""

import re
from pathlib import Path

import networkx as nx
import pytest

from graphembed_service import load_job, recommend, score_pair, similar
from graphembed_service.store import search
from graphembed_service.store.statements import literal

LIBRARY = Path(__file__).parents[1] / "cypher" / "library"
JOB = """
[jobs."it's"]
nodes = {{ N = "k" }}
method = {{ name = "{}", dimensions = 6 }}
clusters = 2
{}
"""
BY_TYPE = 'relationships = ["R"]'
BY_QUERY = """
query = "MATCH (a)-[:R]->(b) WHERE a.k >= $least RETURN a AS source, b AS target"
parameters = { least = 0 }
direction = "directed"
"""


@pytest.mark.parametrize(
    ("method", "source"),
    [("netmf", BY_TYPE), ("mds", BY_TYPE), ("poincare", BY_TYPE), ("factorization", BY_QUERY)],
    ids=lambda value: value.split()[0],
)
def test_each_statement_runs_and_agrees_with_the_commands(db, cli, logged_in, method, source):
    club = nx.karate_club_graph()
    db.add(club.edges)
    db("MATCH (n:N) SET n.club = $clubs[n.k]", clubs=[club.nodes[k]["club"] for k in club])
    Path("graphembed.toml").write_text(JOB.format(method, source))
    job = load_job("it's")
    assert cli("run", "it's").code == 0

    settings, *statements = cli("cypher", "it's").out.strip().removesuffix(";").split(";\n")
    ((parameters,),) = db("RETURN " + settings.split(":param")[1])
    parameters |= {"key": 1, "other_key": 2, "top": 5, "vote": "club"}
    parameters |= {"filter": "club", "value": "Officer"}
    answers = {re.search(r"// (\w+)", text)[1]: db(text, **parameters) for text in statements}

    assert set(answers) == {path.stem for path in LIBRARY.iterdir()}
    for name, ranking in {
        "similar": similar(job, db.database, 1, top=5),
        "similar_filtered": similar(job, db.database, 1, top=5, having={"club": "Officer"}),
        "recommend": recommend(job, db.database, 1, top=5),
    }.items():
        assert answers[name] == [[match.key, match.score] for match in ranking.results]
    assert answers["pair_score"] == [[score_pair(job, db.database, 1, 2)[1]]]
    assert answers["pair_probability"] == [
        [score_pair(job, db.database, 1, 2, decoder="softmax")[1]]
    ]
    assert answers["vote"][0][0] == "Mr. Hi"
    ids = db.values("it's_cluster")
    assert answers["cluster_of"] == [[ids[1]]]
    assert answers["cluster_members"] == [[key] for key in sorted(ids) if ids[key] == 0][:5]
    assert dict(answers["cluster_sizes"]) == {c: list(ids.values()).count(c) for c in (0, 1)}
    ((request, status),) = answers["request"]
    assert answers["watch"][0][:3] == [request, "request", status]
    assert answers["freshness"][0][2:] == ["succeeded", False, False]
    assert 0 <= answers["freshness"][0][1] < 600


def test_ten_similar_products_in_stock_are_found_among_a_thousand(db, cli, logged_in, monkeypatch):
    monkeypatch.setattr(search, "NUMBERS_FOR_EXACT", 0)
    db.add(nx.cycle_graph(1000).edges)
    db("MATCH (n:N) SET n.stocked = n.k % 100 = 50")
    Path("graphembed.toml").write_text(JOB.format("fastrp", BY_TYPE))
    cli("run", "it's")
    library = {each["name"]: each["cypher"] for each in cli("cypher", "it's", "--json").json()}

    by_cypher = db(library["similar_filtered"], key=0, top=10, filter="stocked", value=True)
    by_command = cli("similar", "it's", "0", "--having", "stocked=true", "--json").json()["results"]

    assert sorted(key for key, _ in by_cypher) == list(range(50, 1000, 100))
    assert [[match["key"], match["score"]] for match in by_command] == by_cypher


def test_request_for_an_unknown_job_is_refused_and_a_repeated_one_is_merged(db, cli, logged_in):
    Path("graphembed.toml").write_text(JOB.format("fastrp", BY_TYPE))
    library = {each["name"]: each["cypher"] for each in cli("cypher", "it's", "--json").json()}

    assert db(library["request"]) == [[None, "refused: no service has loaded a job of this name"]]
    cli("pause", "it's")
    first = db(library["request"])
    assert first == db(library["request"]) == [[first[0][0], "queued until the job is resumed"]]


@pytest.mark.parametrize("text", ["it's", "\\", r"\u0027 + 1 + \u0027", r"\\u0027", "a\nb", "$top"])
def test_text_in_a_printed_statement_stays_text(db, text):
    assert db(f"RETURN {literal({text: [text]})}") == [[{text: [text]}]]
