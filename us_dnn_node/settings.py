"""Validated, immutable settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from us_dnn_node.errors import InputError, naming, suggestion
from us_dnn_node.typed_files import read_typed_text, yaml_mapping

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
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        """Take a choice in any case and in quotes, but do not take `true` for 1."""
        if not isinstance(value, bool | str):
            return value
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind is not bool:
            raise ValueError(f"should not be {str(value).lower()}")
        if get_origin(kind) is Literal:
            choices = {str(choice).lower(): choice for choice in get_args(kind)}
            return choices.get(str(value).strip().lower(), value)
        return value

    @classmethod
    def from_yaml(cls: type[S], path: Path) -> S:
        """Read the settings from a YAML file of `key: value` lines."""
        text = read_typed_text(path)
        with naming(path):
            values = yaml_mapping(text)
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
