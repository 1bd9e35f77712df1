"""Reading a config file, and wording its mistakes. No message quotes a value, since it may be a secret."""

import difflib
import os
import re
import tomllib
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import SettingsError

from gateway.errors import InputError
from gateway.limits import MAX_CONFIG_BYTES
from gateway.settings.schema import ENV_PREFIX, Settings
from gateway.settings.table import config_folder

MOST_MISTAKES_SHOWN = 5
POINT_FIX = "write a point as [x, y] with decimal points, such as [2.5, 10.0]; a height has its own key"
SYNTAX_FIXES = {
    "[“”„‘’]": 'use straight quotes (")',
    r"=\s*-?\d+,\d": "write numbers with a decimal point",
    r"=\s*\[.*;": "separate values with commas, and write numbers with a decimal point",
    r"=\s*(True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r'=\s*".*\\': "put text that holds a backslash in single quotes",
    r"=\s*[^\s\"'\[{]*[A-Za-z/]": "put text in quotes",
    r"^[^=\[]*$": "each line is `key = value` or a [table]; start a title or comment with #",
}


def load(path: Path) -> Settings:
    """The settings in a TOML file, overridden by LORAFIX_* variables. Raises InputError."""
    tables = _read(path)
    token = config_folder.set(path.absolute().parent)
    try:
        _refuse_unknown_tables(path, tables)
        return Settings(**tables)
    except ValidationError as error:
        mistakes = dict.fromkeys(_explain(mistake) for mistake in _root_causes(error.errors()))
        raise InputError(f"{path}: " + "\n  ".join(list(mistakes)[:MOST_MISTAKES_SHOWN])) from None
    except SettingsError as error:
        raise InputError(f"a {ENV_PREFIX}* variable is not valid JSON: {error}") from None
    finally:
        config_folder.reset(token)


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; `lorafix init` writes a config") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8") from None
    if len(text) > MAX_CONFIG_BYTES:
        raise InputError(f"{path}: a config may hold at most {MAX_CONFIG_BYTES:,} characters")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path}: brackets are nested too deeply; no setting needs more than two") from None
    except ValueError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1][:200]
        fix = next((f"; {fix}" for sign, fix in SYNTAX_FIXES.items() if re.search(sign, line)), "")
        raise InputError(f"{path}: not valid TOML: {error}{fix}") from None


def _refuse_unknown_tables(path: Path, tables: dict[str, Any]) -> None:
    """Checked here because BaseSettings would take a key such as `_env_file` as an instruction."""
    for key in tables:
        if key not in Settings.model_fields:
            raise InputError(f"{path}: {key}: {_unknown_key(key, list(Settings.model_fields))}")


def _root_causes(mistakes: list[ErrorDetails]) -> list[ErrorDetails]:
    """A list whose items are wrong is also reported as too short, which would mislead."""
    parents = {mistake["loc"][:depth] for mistake in mistakes for depth in range(len(mistake["loc"]))}
    return [mistake for mistake in mistakes if mistake["loc"] not in parents]


def _explain(mistake: ErrorDetails) -> str:
    path, kind = list(mistake["loc"]), mistake["type"]
    radio_kind = path.pop(2) if path[:1] == ["radios"] and len(path) > 2 else None
    keys = [part for part in path if isinstance(part, str)]
    if kind == "extra_forbidden":
        problem = _unknown_key(keys[-1], _keys_of(keys[0], radio_kind))
    elif len(keys) == 1 and kind == "tuple_type":
        problem = f"write [[{keys[0]}]] with double brackets, once for each entry"
    elif len(path) == 1 and kind == "model_type":
        problem = f"write [{keys[0]}] once, with single brackets"
    elif _is_point(path) and kind in ("too_long", "missing", "tuple_type"):
        problem = POINT_FIX
    elif kind == "missing":
        problem = "missing; add this key"
    elif kind == "union_tag_not_found":
        problem = 'missing its kind; add a line such as kind = "text"'
    elif kind == "union_tag_invalid":
        problem = f"kind must be one of {mistake['ctx']['expected_tags']}"
    else:
        problem = mistake["msg"].removeprefix("Value error, ")
    if not path:
        return problem
    variable = ENV_PREFIX + "__".join(keys).upper()
    if variable in os.environ:
        return f"{variable} (from the environment): {problem}"
    if len(path) > 1 and isinstance(path[1], int):
        return " ".join([f"[[{keys[0]}]] number {path[1] + 1}", *keys[1:]]) + f": {problem}"
    return f"{'.'.join(keys)}: {problem}"


def _is_point(path: list[str | int]) -> bool:
    if "position" in path:
        return True
    return isinstance(path[-1], int) and bool({"polygon", "outline", "floor_plan_corners"} & set(path))


def _unknown_key(key: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(key.lower(), known, n=1):
        return f"unknown key; did you mean {close[0]}?"
    return f"unknown key; the keys here are {', '.join(known)}"


def tables_in(annotation: object) -> Iterator[type[BaseModel]]:
    """The models that a field of Settings may hold."""
    if not typing.get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from tables_in(argument)


def _keys_of(table: str, radio_kind: object) -> list[str]:
    return [
        key
        for model in tables_in(Settings.model_fields[table].annotation)
        if radio_kind is None or radio_kind in typing.get_args(model.model_fields["kind"].annotation)
        for key in model.model_fields
    ]
