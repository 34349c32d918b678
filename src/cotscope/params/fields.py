"""What settings are made of, and how a wrong one is told."""

import re
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from cotscope.errors import Key, UserError, unknown


def _not_truth(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"needs a number, not {str(value).lower()}.")
    return value


def _slug(value: Any) -> Any:
    if not isinstance(value, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", value):
        raise ValueError(f'"{value}" names a folder, so it must be a word of letters, digits, "-" and "_" (no dots).')
    return value


def listed(value: Any) -> Any:
    if isinstance(value, str) and "://" not in value and re.search(r"[,;] |^[\d ,;]+[ ,;]\d+$", value):
        raise ValueError(f'"{value}" is read as one text. Write a list as [40, 80], and a number with digits alone.')
    return value if isinstance(value, list | tuple) or value is None else [value]


def distinct(values: list[Any]) -> list[Any]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f'"{value}" is listed twice; remove one.')
    return values


Whole = Annotated[int, BeforeValidator(_not_truth)]
Count = Annotated[Whole, Field(ge=1)]
Amount = Annotated[float, BeforeValidator(_not_truth), Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[Amount, Field(gt=0)]
Slug = Annotated[str, BeforeValidator(_slug)]
Names = Annotated[list[str], BeforeValidator(listed), Field(min_length=1), AfterValidator(distinct)]


class Section(BaseModel):
    """A group of settings, in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                raise ValueError(unknown("key", key, known))
        return {} if data is None else data


S = TypeVar("S", bound=Section)


class InvalidSetting(UserError, ValidationError):
    """A mistake in the settings, worded for the user.

    For callers who build a section themselves: they may catch it as ours or as pydantic's.
    """

    def __init__(self, *_: object, **__: object) -> None:
        """pydantic's own constructor has taken the arguments."""

    def __copy__(self) -> Self:
        twin = self.from_exception_data(self.title, self.errors())  # type: ignore[arg-type]
        twin.args = self.args
        vars(twin).update(vars(self))
        return twin

    @classmethod
    def of(cls, error: ValidationError, section: Key) -> Self:
        both, ours = cls.from_exception_data(error.title, error.errors()), _mistake(error, section)  # type: ignore[arg-type]
        both.args, both.location = ours.args, ours.location
        return both


def validate(kind: type[S], data: Any, section: Key | None = None) -> S:
    """Without a `section`, a mistake is located by its whole path."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        raise _mistake(error, section) from None


def checked(kind: Any, value: Any) -> Any:
    """For a value that stands alone. Raises ValueError, saying why."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise ValueError(_explain(error.errors()[0])) from None


def _mistake(error: ValidationError, section: Key | None) -> UserError:
    fault = error.errors()[0]
    path = ".".join(part for part in fault["loc"] if isinstance(part, str) and _is_users(part))
    return UserError(_explain(fault), at=section._replace(name=path) if section else path)


def _is_users(part: str) -> bool:
    """Pydantic's path also holds the branches of unions, and the key that stands for all tasks."""
    return part not in ("[key]", "str", "int", "default") and "[" not in part


def _explain(fault: Any) -> str:
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] == "missing":
        return "is missing; add it."
    if fault["type"] in ("model_type", "dict_type"):
        return "needs keys and values under it, as `key: value` on indented lines."
    if fault["type"] == "string_type" and not isinstance(fault["input"], list | dict | None):
        return f"must be text, but YAML reads it as {fault['input']}. Put it in quotes."
    message = fault["msg"].replace("Input should", "must").split(", unable")[0].removesuffix(" after validation, not 0")
    return f"{message}, but is {str(fault['input'])[:60]}."
