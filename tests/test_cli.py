"""The command as a user meets it: output, exit codes and one-line errors."""

import socket
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from graphembed_service.jobs.demo import SHELVES
from graphembed_service.methods.registry import METHODS

JOB = '[jobs.club]\nnodes = { N = "k" }\nrelationships = ["R"]\n'
QUERY = '[jobs.club]\nnodes = { N = "k" }\nquery = "%s"\n'


@pytest.fixture
def club(db, cli, logged_in):
    db.add(nx.karate_club_graph().edges)
    Path("graphembed.toml").write_text(JOB)


def assert_one_line(outcome, code, text):
    assert (outcome.code, outcome.out) == (code, "")
    (line,) = [line for line in outcome.err.splitlines() if not line.startswith("Note: ")]
    assert text in line


def test_run_then_query(cli, club):
    report = cli("run", "club", "--json").json()
    nearest = cli("similar", "club", "14", "--top", "3", "--json").json()

    assert (report["method"], report["property"]) == ("netmf", "club_embedding")
    assert (report["nodes"], report["edges"], report["vectors"]["written"]) == (34, 78, 34)
    # These have the same two friends as 14.
    assert {match["key"] for match in nearest["results"]} <= {15, 18, 20, 22}
    assert "34 unchanged" in cli("run", "club").out
    assert len(cli("similar", "club", "14").out.splitlines()) == 11
    assert cli("score", "club", "14", "15").out == "cosine 1\n"
    suggested = cli("recommend", "club", "14", "--top", "99", "--json").json()["results"]
    assert {match["key"] for match in suggested} == set(range(34)) - {14, 32, 33}


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        (JOB.replace("N =", "n ="), 2, "No node has the label 'n'. Did you mean 'N'?"),
        (JOB.replace('"R"', '"r"'), 2, "No relationship has the type 'r'. Did you mean 'R'?"),
        (JOB.replace('"k"', '"K"'), 2, "No N node has the key K. Did you mean 'k'?"),
        (JOB.replace("relationships", "relationship"), 2, "Did you mean 'relationships'?"),
        (JOB + 'weight = "strength"', 2, "No relationship has the weight 'strength'"),
        (JOB + 'method = "netfm"', 2, "Did you mean 'netmf'?"),
        (JOB + "method = { dimension = 4 }", 2, "Did you mean 'dimensions'?"),
        (JOB + "method = { dimensions = 8192 }", 2, "4096"),
        (JOB + 'direction = "both"', 2, "'undirected' or 'directed'"),
        (JOB + 'where = { N = "n.k >" }', 2, "The `where` of N fails"),
        (JOB + 'where = { N = "n.k < 0" }', 1, "no edges"),
        (JOB + "oops", 2, "not valid TOML"),
        (JOB.replace("club", "clubs"), 2, "has no job 'club'. Did you mean 'clubs'?"),
        (QUERY % "MATCH (a)-->(b) RETURN a, b", 2, "Return nodes AS source and AS target"),
        (QUERY % "MATCH (a)-[:X]->(b) RETURN a AS source, b AS target", 1, "no edges"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_faulty_job_gets_one_line_and_the_old_vectors_stay(cli, db, club, text, code, message):
    assert cli("run", "club").code == 0
    before = db.snapshot(), db.indexes()
    Path("graphembed.toml").write_text(text)

    assert_one_line(cli("run", "club"), code, message)
    assert (db.snapshot(), db.indexes()) == before


@pytest.mark.parametrize(
    ("name", "value", "code", "message"),
    [
        ("NEO4J_PASSWORD", "not-the-secret", 1, "refused the login"),
        ("NEO4J_DATABASE", "absent", 2, "Check NEO4J_DATABASE"),
        ("NEO4J_URI", "", 2, "NEO4J_URI is not set"),
        ("NEO4J_URI", "http://127.0.0.1", 2, "no Bolt address"),
        ("NEO4J_URI", "bolt://neo4j:not-the-secret@127.0.0.1", 2, "must not hold a login"),
    ],
)
def test_faulty_connection_gets_one_line(cli, club, monkeypatch, name, value, code, message):
    monkeypatch.setenv(name, value)

    outcome = cli("run", "club")

    assert_one_line(outcome, code, message)
    assert "not-the-secret" not in outcome.err


@pytest.mark.parametrize("scheme", ["bolt", "neo4j"])
def test_server_that_is_down_gets_one_line(cli, monkeypatch, scheme):
    Path("graphembed.toml").write_text(JOB)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEO4J_URI", f"{scheme}://127.0.0.1:{closed.getsockname()[1]}")

        assert_one_line(cli("run", "club"), 1, "Check that it is running")


def test_credentials_file_as_aura_hands_it_out(cli, db, credentials):
    db.add(["ab"])
    Path("graphembed.toml").write_bytes(b"\xef\xbb\xbf" + JOB.replace("\n", "\r\n").encode())
    Path("aura.txt").write_text(
        f"# Wait 60 seconds before connecting\nNEO4J_URI={credentials.uri}\nNEO4J_USERNAME=neo4j\n"
        f"NEO4J_PASSWORD={credentials.password}\nAURA_INSTANCEID=abc\n"
    )

    assert cli("run", "club", "--credentials", "aura.txt", "--json").json()["embedded"] == 2


@pytest.mark.parametrize("method", METHODS)
def test_embed_writes_what_the_python_class_returns(cli, method):
    table = pd.DataFrame(nx.karate_club_graph().edges, columns=["source", "target"]).astype(str)
    table.to_csv("edges.csv", index=False)
    fitted = METHODS[method](dimensions=4, seed=3).fit(table)

    outcome = cli(
        "embed", "edges.csv", "--method", method, "--dimensions=4", "--seed=3", "-o", "o.csv"
    )

    assert outcome.code == 0, outcome.err
    written = pd.read_csv("o.csv", dtype={"node": str}, index_col="node")
    assert_allclose(written.loc[fitted.nodes_], fitted.embedding_, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["embed", "absent.csv", "-o", "out.csv"], "absent.csv"),
        (["embed", "edges.csv", "-o", "edges.csv"], "would overwrite the input"),
        (["embed", "edges.csv", "-o", "out.csv", "--windwo", "3"], "Did you mean 'window'?"),
        (["embed", "edges.csv"], "--output"),
        (["run", "club"], "Cannot read graphembed.toml"),
        (["rnu"], "rnu"),
    ],
)
def test_bad_usage_exits_with_2(cli, arguments, message):
    Path("edges.csv").write_text("a,b\nb,c\n")

    assert_one_line(cli(*arguments), 2, message)


def test_methods_lists_each_and_its_parameters(cli):
    assert [each["name"] for each in cli("methods", "--json").json()][: len(METHODS)] == [*METHODS]
    assert "window" in cli("methods", "netmf").out


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from graphembed_service.cli.main import execute; execute(['--help']);"
        "print({'numpy', 'pandas', 'neo4j', 'numba', 'pydantic'} & set(sys.modules))"
    )

    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout

    assert output.endswith("set()\n")


def test_demo_finds_the_shelves_from_purchases_alone(cli):
    rankings = cli("demo", "--json").json()["similar"]

    assert len(rankings) == 3
    for ranking in rankings:
        (shelf,) = [names for names in SHELVES.values() if ranking["key"] in names.split(", ")]
        assert [match["key"] in shelf for match in ranking["results"]] == [True] * 5


def test_file_loaded_into_a_local_database_runs_with_the_job_that_is_printed(cli, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(Path("home").absolute()))
    Path("edges.csv").write_text("source,target,weight\n007,7,2\n7,x,1\n")
    try:
        started = cli("db", "start", "--dir", "db", "--port", "0")
        Path("login").write_text(started.out)
        Path("graphembed.toml").write_text(cli("db", "load", "edges.csv", "--dir", "db").out)

        assert cli("run", "graph", "--credentials", "login", "--json").json()["embedded"] == 3
        assert_one_line(cli("db", "load", "edges.csv", "--dir", "db"), 2, "--append")
    finally:
        assert cli("db", "stop", "--dir", "db").out == "Stopped the local database.\n"
