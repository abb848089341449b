"""Values by node, as a table."""

from typing import TYPE_CHECKING

from graphembed_service.core.arrays import Floats, Integers, Keys

if TYPE_CHECKING:
    import pandas as pd


def value_names(values: Floats | Integers) -> list[str]:
    return ["cluster"] if values.ndim == 1 else [f"dim_{at}" for at in range(values.shape[1])]


def as_frame(keys: Keys, values: Floats | Integers) -> pd.DataFrame:
    import pandas as pd  # Writing a file needs only the names.

    index = pd.Index(keys, name="node", tupleize_cols=False)
    return pd.DataFrame(values, index, value_names(values))
