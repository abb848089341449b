"""Puts findings into one HTML file that needs no network."""

import io
from base64 import b64encode
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from graphembed_service.core.arrays import Keys
from graphembed_service.jobs.findings import Findings, NodeMap
from graphembed_service.report.runs import runs_figure
from graphembed_service.report.spectrum import spectrum_figure


def render(findings: Findings) -> str:
    loader = PackageLoader(__package__, "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return environment.get_template("page.html").render(
        findings=findings,
        data=_data(findings.map),
        spectrum=findings.spectrum and _picture(spectrum_figure(findings.spectrum)),
        runs=findings.runs and _picture(runs_figure(findings.runs)),
    )


def _data(shown: NodeMap) -> dict[str, Any]:
    return {
        "names": shown.names.tolist(),
        "points": _packed(shown.points, "<f4"),
        "nearest": _packed(shown.nearest, "<u4"),
        "scores": _packed(shown.scores, "<f4"),
        "decoder": shown.decoder,
        "edges": None if shown.edges is None else _packed(shown.edges, "<u4"),
        "colourings": [_colouring(*each) for each in shown.colourings.items()],
    }


def _colouring(title: str, classes: Keys) -> dict[str, Any]:
    """Number the classes from the largest. The page has a colour for each of the first few."""
    texts = pd.Series(["none" if each is None else str(each) for each in classes], dtype=object)
    names = texts.value_counts().index
    codes = names.get_indexer(pd.Index(texts))
    return {"title": title, "names": names.tolist(), "codes": _packed(codes, "<u4")}


def _packed(values: ArrayLike, dtype: str) -> str:
    return b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def _picture(figure: Figure) -> str:
    figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{b64encode(image.getvalue()).decode()}"
