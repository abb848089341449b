"""graphembed with scikit-learn, pandas, the driver, neo4j-graphrag, editors and shells."""

import shutil
import subprocess
import warnings

import jsonschema
import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from graphembed_service import (
    KernelPCA,
    LaplacianEigenmaps,
    SimilarityGraph,
    SpectralClustering,
    run_job,
    similar,
)
from graphembed_service.methods.registry import CLUSTERINGS, METHODS
from tests.graphs import communities
from tests.scratch import job

FOLDS = KFold(3, shuffle=True, random_state=0)
CIRCLES = make_circles(300, noise=0.04, factor=0.4, random_state=0)


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"kernel-pca"}))
def test_grid_search_classifies_nodes_that_the_fit_never_saw(name):
    matrix = nx.to_scipy_sparse_array(communities(3, 40), range(120))
    pipeline = make_pipeline(METHODS[name](), StandardScaler(), LogisticRegression())
    grid = {f"{pipeline.steps[0][0]}__dimensions": [4, 8]}

    search = GridSearchCV(pipeline, grid, cv=FOLDS, error_score="raise").fit(
        matrix, np.arange(120) // 40
    )

    assert search.best_score_ > 0.9
    assert search.best_estimator_[0].embedding_.shape == (120, *search.best_params_.values())


@pytest.mark.parametrize(
    ("steps", "grid"),
    [
        ([KernelPCA(dimensions=4)], {"kernelpca__width": [100, 0.4]}),
        (
            [SimilarityGraph(), LaplacianEigenmaps(dimensions=4)],
            {"similaritygraph__neighbours": [8, 12]},
        ),
    ],
    ids=["kernel", "graph"],
)
def test_grid_search_on_points(steps, grid):
    pipeline = make_pipeline(*steps, StandardScaler(), LogisticRegression())

    assert (
        GridSearchCV(pipeline, grid, cv=FOLDS, error_score="raise").fit(*CIRCLES).best_score_ > 0.95
    )


def test_clustering_ends_a_pipeline_and_gives_a_table():
    pipeline = make_pipeline(StandardScaler(), SpectralClustering(clusters=2))

    assert adjusted_rand_score(pipeline.fit_predict(CIRCLES[0]), CIRCLES[1]) == 1
    assert pipeline[-1].to_pandas()["cluster"].tolist() == pipeline[-1].labels_.tolist()


@pytest.mark.parametrize("kind", (METHODS | CLUSTERINGS).values())
def test_clone_keeps_the_parameters_and_not_the_fit(kind):
    fitted = kind(seed=3).fit(nx.karate_club_graph())

    copy = clone(fitted)

    assert copy.get_params() == fitted.get_params()
    assert (fitted.__sklearn_is_fitted__(), copy.__sklearn_is_fitted__()) == (True, False)
    with pytest.raises(ValueError, match="sead"):
        copy.set_params(sead=1)


@pytest.mark.filterwarnings("ignore:The default returned .id. field")
def test_callers_driver_runs_a_job_whose_index_graphrag_reads(db):
    with warnings.catch_warnings(action="ignore"):
        from neo4j_graphrag.retrievers import VectorRetriever
    db.add(communities(3, 30).edges)

    report = run_job(job(), db.driver)

    retriever = VectorRetriever(db.driver, report.indexes["N"], return_properties=["k"])
    found = retriever.get_search_results(db.values()[5], top_k=4, effective_search_ratio=10).records
    ours = similar(job(), db.database, 5, top=3).to_pandas()
    assert [record["node"]["k"] for record in found] == [5, *ours["key"]]


@pytest.mark.parametrize(
    "fault",
    [
        {"shedule": "@daily"},
        {"method": "netfm"},
        {"method": {"name": "mds", "window": 3}},
        {"query": "x"},
    ],
    ids=str,
)
def test_schema_refuses_what_the_job_file_does(cli, fault):
    schema = cli("schema").json()
    good = {"nodes": {"N": "k"}, "relationships": ["R"], "gate": False, "memory_limit": "4GB"}
    jsonschema.validate(
        {"jobs": {"a": good | {"method": {"window": 3}, "time_limit": "1h"}}}, schema
    )

    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"jobs": {"a": good | fault}}, schema)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_bash_completes_a_command(cli):
    ask = (
        "COMP_WORDS=(graphembed roll); COMP_CWORD=1; "
        "$(complete -p graphembed | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo ${COMPREPLY[@]}"
    )
    script = f"{cli('completion', 'bash').out}\n{ask}"

    assert (
        subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout
        == "rollback\n"
    )
