"""How well vectors predict known labels, by the protocol of the DeepWalk paper."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from graphembed_service.core.arrays import Floats, Mask
from graphembed_service.numerics.blocks import unit_rows
from graphembed_service.numerics.threads import single_threaded_blas


def micro_f1(
    vectors: Floats,
    labels: Mask,
    train_share: float = 0.1,
    splits: int = 5,
    *,
    tested: Floats | None = None,
    among: Mask | None = None,
) -> float:
    """Return the mean micro-F1, in percent, of one-vs-rest logistic regression on unit rows.

    `labels` has a row for each node and a column for each label. A test node is given as many
    labels as it truly has. The test may use other vectors, `tested`, or be only `among` some
    nodes, which are then kept out of the training.
    """
    labelled = labels.any(axis=1)
    vectors, labels = unit_rows(vectors[labelled].astype(np.float64)), labels[labelled]
    tested = vectors if tested is None else unit_rows(tested[labelled].astype(np.float64))
    results = []
    for split in range(splits):
        order = np.random.default_rng(split).permutation(len(vectors))
        train, test = np.split(order, [int(train_share * len(order))])
        if among is not None:
            train, test = train[~among[labelled][train]], np.flatnonzero(among[labelled])
        with single_threaded_blas():
            planes = np.array([_plane(vectors[train], column) for column in labels[train].T])
        scores = tested[test] @ planes[:, :-1].T + planes[:, -1]
        ranks = np.argsort(np.argsort(-scores, axis=1), axis=1)
        predicted = ranks < labels[test].sum(axis=1, keepdims=True)
        # As many are predicted as are true, so precision, recall and F1 are one number.
        results.append((predicted & labels[test]).sum() / predicted.sum())
    return 100 * float(np.mean(results))


def _plane(vectors: Floats, has_label: Mask) -> Floats:
    if has_label.all() or not has_label.any():
        return np.append(np.zeros(vectors.shape[1]), np.inf if has_label.any() else -np.inf)
    model = LogisticRegression(alpha=1, max_iter=500).fit(vectors, has_label)
    return np.append(model.coef_, model.intercept_)
