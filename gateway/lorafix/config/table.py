"""What all tables of the config share."""

import re
from contextvars import ContextVar
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from lorafix.limits import MAX_COORDINATE_M, MAX_ID_CHARS
from lorafix.site.ids import is_id, normal_id

config_folder: ContextVar[Path] = ContextVar("config_folder")  # set while a file is validated


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        defer_build=True,  # a table that is only validated within another needs no validator of its own
    )


def matching(pattern: str, fix: str) -> AfterValidator:
    """For text or a secret. pydantic's own `pattern` would show the user the pattern, and no fix."""

    def check(value: str | SecretStr) -> str | SecretStr:
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        if not (text.isprintable() and re.fullmatch(pattern, text)):
            raise ValueError(fix)
        return value

    return AfterValidator(check)


def _id_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _normal(text: str) -> str:
    if not is_id(text):
        raise ValueError("remove the control characters, and the spaces at either end")
    return normal_id(text)


def _beside_config(path: Path) -> Path:
    return config_folder.get(Path()) / path


Id = Annotated[
    str, Field(min_length=1, max_length=MAX_ID_CHARS), BeforeValidator(_id_text), AfterValidator(_normal)
]
Metres = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Point = tuple[Metres, Metres]
ConfigPath = Annotated[Path, AfterValidator(_beside_config)]  # relative to the config file's folder
