"""What all methods share, whether they embed or cluster."""

import json
import logging
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from graphembed_service.core.context import Context

_log = logging.getLogger("graphembed_service")


class Parameters(BaseModel):
    """Its fields are the parameters, in Python, in a job and on the command line."""

    model_config = ConfigDict(
        extra="forbid", validate_assignment=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
    takes_pairs: ClassVar[bool] = False
    """Its input has a column for each node, so cross-validation has to split the columns too."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """This and the next four let scikit-learn search over, clone and check a method."""
        return dict(self)

    def set_params(self, **values: Any) -> Self:
        # All at once, since some are valid only together.
        changed = type(self)(**self.model_dump(exclude_unset=True) | values)
        vars(self).update(vars(changed))
        self.model_fields_set.update(values)
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.model_dump(exclude_unset=True))

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(sparse=True, pairwise=self.takes_pairs)
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)

    def __sklearn_is_fitted__(self) -> bool:
        return getattr(self, "_fitted", None) is not None

    def _once_fitted[Fitted](self, fitted: Fitted | None) -> Fitted:
        if fitted is None:
            raise ValueError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return fitted

    @classmethod
    def describe_parameters(cls) -> list[dict[str, Any]]:
        defaults = cls().model_dump(mode="json")
        return [
            {
                "name": name,
                "default": json.dumps(defaults[name]),
                "meaning": " ".join((field.description or "").split()),
            }
            for name, field in cls.model_fields.items()
        ]


def log_notes(context: Context) -> None:
    """A Python caller gets a fit's notes as warnings in the log."""
    for note in context.notes:
        _log.warning(note)
