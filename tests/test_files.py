import csv
import gzip
import io
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from graphembed_service.core.context import Context
from graphembed_service.core.edge_columns import choose_columns
from graphembed_service.core.errors import ConfigurationError, DataError, GraphEmbedError
from graphembed_service.files import rows
from graphembed_service.files.edge_list import read_edge_list
from graphembed_service.files.vectors import check_output, write_vectors

CLEAN = "source,target,weight\nann,bob,1.5\nbob,Zoë,2\n"
EDGES = [("ann", "bob", 1.5), ("bob", "Zoë", 2.0)]
quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)


def listed(edges):
    weights = [] if edges.weights is None else [edges.weights]
    assert len(set(edges.keys)) == len(edges.keys)
    return list(zip(edges.keys[edges.sources], edges.keys[edges.targets], *weights, strict=True))


@pytest.fixture
def context():
    return Context()


@pytest.fixture(params=[10**9, 0], ids=["as-small", "as-large"])
def read(request, tmp_path, monkeypatch, context):
    monkeypatch.setattr(rows, "ARROW_BYTES", request.param)

    def read(content, **options):
        path = tmp_path / "edges"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return listed(read_edge_list(path, context, **options))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode()),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Flights from Oslo to Rome,,\n,,\n" + CLEAN,
        "\ufeffann,bob,1.5\nbob,Zoë,2",
        "% asym posweighted\nann bob  1.5\nbob Zoë 2 \n",
        "#remark\nann bob 1,5\n# more\n#remark\nbob Zoë 2,0\n",
        "# weight dst src\n1.5 bob ann\n2 Zoë bob\n",
        'WEIGHT, "To", "From"\n1.5, "bob", "ann"\n2e0, "Zoë", "bob"\n',
        "Source,Target,Type,Id,Weight\nann,bob,Directed,0,1.5\nbob,Zoë,Directed,1,2\n",
        ":START_ID(P),weight:float,:END_ID(P),:TYPE\nann,1.5,bob,K\nbob,2,Zoë,K\n",
        ",payer,payee,weight\n0,ann,bob,1.5\n1,bob,Zoë,2\n",
    ],
)
def test_every_way_of_saving_gives_the_same_edges(read, content):
    assert read(content) == EDGES


@pytest.mark.parametrize(
    ("content", "edges"),
    [
        ("007,7\nNAN,null\n7,7.0\n", [("007", "7"), ("NAN", "null"), ("7", "7.0")]),
        ("#python,#java\n#java,50%\n", [("#python", "#java"), ("#java", "50%")]),
        ("u,v\nv,w\n", [("u", "v"), ("v", "w")]),
        ("source,target\nsource,a\n", [("source", "a")]),
        ("user,film\n1,2\n", [("1", "2")]),
        ("Lee, A;Ray, B\nRay, B;Li, C\n", [("Lee, A", "Ray, B"), ("Ray, B", "Li, C")]),
        ('from,to\n"a\n# b",c\n', [("a\n# b", "c")]),
        ("1 2\t3\n2 3\t4\n", [("1", "2", 3.0), ("2", "3", 4.0)]),
        ("% bip unweighted\n1 1\n", [("left:1", "right:1")]),
        (":START_ID(User),:END_ID(Film)\n7,7\n", [("User:7", "Film:7")]),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n%\n3 3 1\n2 1\n", [("2", "1")]),
        (
            "%%MatrixMarket matrix coordinate real general\n2 3 1\n1 1 .5\n",
            [("row:1", "column:1", 0.5)],
        ),
    ],
)
def test_keys_and_headers_are_told_apart(read, content, edges):
    assert read(content) == edges


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no edges"),
        ("source,target\n", "no edges"),
        (b"PK\x03\x04\x00", "line 1 is not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1 is not UTF-8"),
        (CLEAN.encode("cp1252"), "line 3 is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip data is damaged"),
        (b"PAR1\0\0", "Parquet data cannot be read"),
        ("ann\nbob\n", "line 1 has one cell"),
        ("Report,\n1,2\n", "line 1 has one cell"),
        (CLEAN + "\nann\n", "line 5 has no target"),
        (CLEAN + "Total,,3.5\n", "line 4 has no target"),
        (CLEAN + "\n\nann,bob,n/a\n", "line 6 has the weight 'n/a'"),
        (CLEAN + "ann,bob,1,5\n", "line 4 has 4 cells"),
        (CLEAN + '"ann,bob,1\nann,bob,1\n', "line 4 has a stray quote"),
        (CLEAN + 'ann,bob,"1,234.5"\n', "line 4 has the weight '1,234.5'"),
        ("from;to;weight\na;b;1.234\n", "line 2 .* thousands or for decimals"),
        ("from,to\na,b\nfrom,to\n", "line 3 repeats the header"),
        ("a,b\nfrom,to\nx,y\n", "line 2 looks like a header"),
        ("user,film\nann,Up\n", "--header or --no-header"),
        ("id,user,film\n1,ann,Up\n", "--source and --target"),
        ("target,weight\nann,1\n", "--source and --target"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n2 1\n", "promises 2 entries"),
        ("%%MatrixMarket matrix array real general\n1 1\n1\n", "coordinate format"),
    ],
)
def test_a_doubtful_file_gets_one_line_that_names_the_cause(read, content, message):
    with pytest.raises(DataError, match=message) as raised:
        read(content)
    assert "\n" not in str(raised.value)


def test_options_overrule_the_guesses(read):
    table = "id,user,film,stars\n1,ann,Up,4\n"
    assert read(table, source="User", target="3", weight="stars") == [("ann", "Up", 4.0)]
    assert read(CLEAN, weight="none") == [edge[:2] for edge in EDGES]
    assert read("a,b\nc,d\n", header=True) == [("c", "d")]
    assert read("from,to\nc,d\n", header=False) == [("from", "to"), ("c", "d")]
    with pytest.raises(ConfigurationError, match="Did you mean 'weight'"):
        read(CLEAN, weight="wieght")


def test_empty_weights_and_ignored_columns_are_noted(read, context):
    assert read("from,to,weight,year\na,b,,2020\nb,c,3\n") == [("a", "b", 1.0), ("b", "c", 3.0)]
    assert context.notes == [
        "Ignored columns: 'year'.",
        "Edges with an empty weight, counted as 1: 1.",
    ]


def test_a_key_written_both_whole_and_as_a_float_is_noted(read, context):
    read("1,2.0\n2,3.0\n")
    assert context.notes == ["Keys are text, so '2' and '2.0' are two nodes."]


def test_one_column_cannot_have_two_roles():
    with pytest.raises(ConfigurationError, match="source= and target="):
        choose_columns(["a", "b"], source="a", target="1", option="{}=")


def test_a_missing_file_or_a_folder_is_a_usage_error(tmp_path, context):
    for path in (tmp_path, tmp_path / "missing.csv"):
        with pytest.raises(ConfigurationError, match="Cannot read"):
            read_edge_list(path, context)


def test_a_dash_reads_standard_input(monkeypatch, context):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert listed(read_edge_list(Path("-"), context)) == EDGES


def test_parquet_keys_become_text_and_null_weights_count_as_one(read):
    table = pd.DataFrame({"dst": ["007", "7"], "src": [7, 2**60 + 1], "weight": [0.1, None]})
    assert read(table.to_parquet()) == [("7", "007", 0.1), (str(2**60 + 1), "7", 1.0)]
    with pytest.raises(DataError, match="row 2 has no target"):
        read(table.assign(dst=["a", None]).to_parquet())


KEYS = st.text("ab07 ,;\t\"'#\né", min_size=1, max_size=4).filter(lambda key: key == key.strip())


@quick
@given(
    st.lists(st.tuples(KEYS, KEYS, st.floats(0, 1)), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_edges_survive_a_csv_writer(tmp_path_factory, edges, separator):
    path = tmp_path_factory.getbasetemp() / "edges.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows([("source", "target", "weight"), *edges])
    assert listed(read_edge_list(path, Context())) == edges


@pytest.mark.parametrize("suffix", [".csv", ".CSV.gz", ".tsv", ".parquet", ".npz"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(quick, max_examples=10)
@given(data=st.data())
def test_keys_and_vectors_read_back_exactly(tmp_path_factory, suffix, dtype, data):
    keys = ["007", "NAN", *data.draw(st.lists(KEYS, max_size=3))]
    finite = {"allow_nan": False, "allow_infinity": False}
    vectors = data.draw(arrays(dtype, (3, len(keys)), elements=finite)).T
    path = tmp_path_factory.getbasetemp() / f"vectors{suffix}"

    write_vectors(path, np.array(keys, dtype=object), vectors)

    if suffix == ".npz":
        with np.load(path, allow_pickle=False) as saved:
            nodes, values = saved["node"], saved["vectors"]
    else:
        text = {"sep": "\t" if suffix == ".tsv" else ",", "dtype": str, "na_filter": False}
        table = pd.read_parquet(path) if suffix == ".parquet" else pd.read_csv(path, **text)
        nodes, values = table.pop("node"), table.to_numpy().astype(dtype)
    assert list(nodes) == keys
    assert_array_equal(values, vectors, strict=True)


def test_only_formulas_get_an_apostrophe(capsysbinary, context):
    plain = ["-5", "+4915112345", "@alice", "+1 (555) 01-23", "-1e+5", "a=b", "'tis"]
    formulas = ["=1+1", "@SUM(A1)", "-1+1", "+cmd|' /C calc'!A0", " =A1", "'=1+1"]
    keys = np.array(plain + formulas, dtype=object)

    write_vectors(Path("-"), keys, np.ones((len(keys), 1)), context)

    header, *written = csv.reader(io.StringIO(capsysbinary.readouterr().out.decode()))
    assert header == ["node", "dim_0"]
    assert [row[0] for row in written] == plain + [f"'{key}" for key in formulas]
    assert "'=1+1'" in context.notes[0]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_disk(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "vectors.csv"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fill_disk)

    with pytest.raises(GraphEmbedError, match="No space left"):
        write_vectors(path, np.array(["a"]), np.ones((1, 2)))

    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.xlsx", "End it in"), ("missing/out.csv", "no folder"), ("folder.csv", "is a folder")],
)
def test_a_bad_output_path_is_refused_before_computing(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(ConfigurationError, match=message):
        check_output(tmp_path / name)
