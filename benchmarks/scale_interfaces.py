"""The commands and the queries on one shape of graph."""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import pandas as pd

from benchmarks.datasets import read_edges, simple_graph
from benchmarks.harness import with_peak
from benchmarks.server import load, server
from graphembed_service import Database, load_job, recommend, similar
from graphembed_service.store.ledger import read_record
from graphembed_service.store.library import vector_recipes

_ON_FILES = ["embed", "evaluate", "report"]
_ON_JOBS = ["run", "similar", "recommend", "cypher"]
INTERFACES = _ON_FILES + _ON_JOBS

_MEASURED_COMMAND = """
import sys
from benchmarks.harness import peak_gigabytes
from graphembed_service.cli.main import execute
code = execute(sys.argv[1:])
print(peak_gigabytes())
sys.exit(code)
"""


def interface_rows(chosen: list[str], shapes: list[str], sizes: list[int]) -> Iterator[list[str]]:
    with TemporaryDirectory() as folder:
        for shape in shapes:
            for command in (each for each in _ON_FILES if each in chosen):
                cells = [_on_file(command, f"{shape}-{size}", Path(folder)) for size in sizes]
                yield [command, shape, *cells]
        if set(chosen) & set(_ON_JOBS):
            with server() as database:
                _on_job(database, "communities-3000", Path(folder))  # Warms the server up.
                for shape in shapes:
                    rows = defaultdict(list)
                    for size in sizes:
                        cells = _on_job(database, f"{shape}-{size}", Path(folder))
                        for feature, cell in zip(_ON_JOBS, cells, strict=True):
                            rows[feature].append(cell)
                    yield from ([feature, shape, *cells] for feature, cells in rows.items())


def _command(*arguments: object) -> str:
    started, line = perf_counter(), [sys.executable, "-c", _MEASURED_COMMAND, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return with_peak(perf_counter() - started, float(done.stdout.splitlines()[-1]))


def _on_file(command: str, name: str, folder: Path) -> str:
    edges, path = read_edges(name), folder / "edges.csv"
    pd.DataFrame({"source": edges.sources, "target": edges.targets}).to_csv(path, index=False)
    outputs = {"embed": ["-o", folder / "out.csv"], "report": ["-o", folder / "out.html"]}
    return _command(command, path, *outputs.get(command, []))


def _on_job(database: Database, name: str, folder: Path) -> list[str]:
    load(database, name, graph := simple_graph(name))
    path = folder / "jobs.toml"
    path.write_text(f'[jobs.{name}]\nnodes = {{ {name} = "key" }}\nrelationships = ["{name}"]')
    run, job = _command("run", name, "--config", path), load_job(name, path)
    recipe = vector_recipes(job.targets()[0], read_record(database, job.targets()[0]), None)[0]
    keys = graph.keys[:: graph.n_nodes // 100].tolist()
    queries = [
        lambda key: similar(job, database, key),
        lambda key: recommend(job, database, key),
        lambda key: database.read(recipe.cypher, key=key, top=10),
    ]
    return [run, *(f"{median_milliseconds(query, keys):.2g}" for query in queries)]


def median_milliseconds(query: Callable[[Any], object], keys: list[Any]) -> float:
    seconds = []
    for key in keys:
        started = perf_counter()
        query(key)
        seconds.append(perf_counter() - started)
    return 1000 * median(seconds)
