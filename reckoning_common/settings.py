"""The base of each product's one typed config."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, Literal, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator
from typing_extensions import Self

from reckoning_common.errors import ReckoningError

Device = Literal["auto", "cpu", "cuda"]


class Settings(BaseModel):
    """Flat, immutable settings. Each field carries its description and range."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        is_choice = get_origin(cls.model_fields[info.field_name or ""].annotation) is Literal
        return value.lower() if is_choice and isinstance(value, str) else value

    @classmethod
    def build(cls, *layers: Mapping[str, Any]) -> Self:
        """Merge the layers, later ones winning, and name the first setting that is wrong."""
        values = {key: value for layer in layers for key, value in layer.items()}
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            if not fault["loc"]:
                raise ReckoningError(fault["msg"].removeprefix("Value error, ")) from None
            name = str(fault["loc"][0])
            if name not in cls.model_fields:
                close = get_close_matches(name.lower(), cls.model_fields, n=1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                raise ReckoningError(f"unknown setting {name!r}{hint}") from None
            raise ReckoningError(f"setting {name} = {values[name]!r}: {fault['msg']}") from None

    def changed(self, **values: Any) -> Self:
        """Return a validated copy with some settings replaced."""
        return self.build(self.model_dump(), values)
