"""Validated, immutable settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from us_dnn_node.errors import InputError, naming, suggestion
from us_dnn_node.storage import read_yaml

S = TypeVar("S", bound="Settings")


class Settings(BaseModel):
    """Base of all settings: a wrong value raises an `InputError` that names its field."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError("; ".join(map(self._explain, error.errors()))) from None

    @field_validator("*", mode="before")
    @classmethod
    def _true_is_not_one(cls, value: Any, info: ValidationInfo) -> Any:
        if (
            isinstance(value, bool)
            and cls.model_fields[str(info.field_name)].annotation is not bool
        ):
            raise ValueError(f"should not be {str(value).lower()}")
        return value

    @classmethod
    def from_yaml(cls: type[S], path: Path) -> S:
        """Read the settings from a YAML file of `key: value` lines."""
        values = read_yaml(path)
        with naming(path):
            return cls(**{str(key): value for key, value in values.items()})

    @classmethod
    def _explain(cls, problem: Mapping[str, Any]) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            return f"{name}: unknown key; {suggestion(name, cls.model_fields)}"
        if problem["type"] == "missing":
            return f"{name}: missing"
        if problem["type"] == "value_error":
            return ": ".join(filter(None, [name, str(problem["ctx"]["error"])]))
        meanings = {
            key: f" ({field.description})"
            for own, field in cls.model_fields.items()
            for key in (own, field.validation_alias)
            if field.description
        }
        wanted = problem["msg"].removeprefix("Input ")
        return f"{name}: {wanted}, not {problem['input']!r:.60}{meanings.get(name, '')}"
