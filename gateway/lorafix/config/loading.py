"""Reading a config file, and wording its mistakes. No message quotes a value, since it may be a secret."""

import json
import os
import re
import tomllib
import typing
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from lorafix.config.schema import Settings
from lorafix.config.site import CORNER_FORMS
from lorafix.config.table import config_folder
from lorafix.errors import InputError, SiteError, config_place
from lorafix.limits import MAX_CONFIG_BYTES

ENV_PREFIX = "LORAFIX_"
MOST_MISTAKES_SHOWN = 5
SITE_TABLES = ("site", "floors", "nodes", "zones")
FILE_TABLES = (*SITE_TABLES, "solver", "presence")
POINT_FIX = "write a point as [x, y] with decimal points, such as [2.5, 10.0]; a height has its own key"
QUOTES_FIX = "put text in quotes"
NUMBER_FIX = "write a number with no quotes or unit, and a decimal point if it needs one"
VALUE_FIXES = {
    "string_type": QUOTES_FIX,
    "path_type": QUOTES_FIX,
    "string_too_short": "empty; give it a value, or remove the line",
    "float_parsing": NUMBER_FIX,
    "float_type": NUMBER_FIX,
    "int_parsing": "write a whole number with no quotes or unit",
    "bool_parsing": "write true or false",
    "missing": "missing; add this key",
    "tuple_type": "write a list in square brackets",
    "union_tag_not_found": 'missing its kind; add a line such as kind = "text"',
}
ERROR_FIXES = {  # by tomllib's words
    "Cannot overwrite": "a key is set twice in one table, or a [[table]] line is missing above it",
    "Cannot declare": "write each [table] once, and a list of them, such as [[nodes]], with double brackets",
}
LINE_FIXES = {  # for what is hard to see in the line that tomllib points at
    r"^\s*(```|~~~)": "remove the code fence that was copied with the text",
    r"[^\S \t]|[\u200b-\u200f\u2060\ufeff]": "retype the line, which holds a no-break or invisible space",
    r"[−–—]\d": "write a plain hyphen for minus",
    "[“”„‘’]": 'use straight quotes (")',
    r'=\s*".*\\': "put text that holds a backslash in single quotes",
}
SYNTAX = (
    "each line is a [table] or `key = value`, and a title or comment starts with #. Put text in quotes, true "
    "and false in lower case, and lists in square brackets with commas. Write numbers like 7 or 0.5, with a "
    "decimal point and no unit"
)


def load(path: Path, *, check_site: bool = True) -> Settings:
    """The settings in a TOML file, overridden by LORAFIX_* variables.

    Raises InputError, which is a SiteError for a mistake in the site. Checking the site loads NumPy.
    """
    return parse(_read(path), path, check_site=check_site)


def load_for_files(path: Path, also: Iterable[str] = ()) -> Settings:
    """As `load`, but only for the tables that the file commands use, so that no radio or key is needed."""
    return parse(_read(path), path, ignored=Settings.model_fields.keys() - {*FILE_TABLES, *also})


def parse(text: str, path: Path, *, check_site: bool = True, ignored: Container[str] = ()) -> Settings:
    """As `load`, for the text that the file at `path` has or is to have."""
    tables = {name: table for name, table in _tables(text, path).items() if name not in ignored}
    for key in (key for key in tables if key not in Settings.model_fields):
        raise InputError(f"{path}: {_shown(key)}: {_unknown_key(key, list(Settings.model_fields))}")
    if isinstance(tables.get("site"), dict) and isinstance(tables["site"].get("file"), str):
        tables |= _site_tables(tables, path, check_site)
    token = config_folder.set(path.absolute().parent)
    try:
        settings = Settings.model_validate(_overridden(tables))
        if check_site:
            settings.to_site()
        return settings
    except SiteError as error:
        raise SiteError(error.problem, error.where, path) from None
    except ValidationError as error:
        mistakes = [_explain(mistake) for mistake in _root_causes(error.errors())]
        lines = dict.fromkeys(": ".join(filter(None, [config_place(at), fix])) for at, fix in mistakes)
        where, problem = mistakes[0]
        problem = "\n  ".join([problem, *list(lines)[1:MOST_MISTAKES_SHOWN]])
        placed = SiteError(problem, where, path)
        raise placed if where and where[0] in SITE_TABLES else InputError(str(placed)) from None
    finally:
        config_folder.reset(token)


def _site_tables(tables: dict[str, Any], path: Path, check_site: bool) -> dict[str, Any]:
    """The site's tables from the file that `[site] file` names, which holds no secrets."""
    site_path = path.parent / tables["site"]["file"]
    here = [*(tables["site"].keys() - {"id", "file"}), *(tables.keys() & set(SITE_TABLES[1:]))]
    if here:
        raise InputError(f"{path}: [site] file is set, so move {_shown(min(here))} to {site_path}")
    text = _read(site_path)
    there = _tables(text, site_path)
    own = there["site"] if isinstance(there.get("site"), dict) else {}
    if misplaced := [*(there.keys() - set(SITE_TABLES)), *(own.keys() & {"id", "file"})]:
        raise InputError(
            f"{site_path}: it may only describe the site; move {_shown(min(misplaced))} to {path}"
        )
    described = parse(text, site_path, check_site=check_site)
    site = described.site.model_dump(exclude_unset=True) | tables["site"]
    return {name: getattr(described, name) for name in SITE_TABLES} | {"site": site}


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_CONFIG_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file; `lorafix init` writes a config") from None
    except PermissionError:
        raise InputError(f"{path}: no permission to read it; use sudo, or make this user its owner") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it again as UTF-8") from None
    if len(text) > MAX_CONFIG_BYTES:
        raise InputError(f"{path}: a config may hold at most {MAX_CONFIG_BYTES:,} characters")
    return text


def _tables(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise InputError(f"{path}: brackets are nested too deeply; no setting needs more than two") from None
    except ValueError as error:
        at = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(at[1]) - 1 if at else -1][:200]
        fixes = [fix for words, fix in ERROR_FIXES.items() if words in str(error)]
        fixes += [fix for sign, fix in LINE_FIXES.items() if re.search(sign, line)]
        raise InputError(f"{path}: not valid TOML: {error}; {[*fixes, SYNTAX][0]}") from None


def _overridden(tables: dict[str, Any]) -> dict[str, Any]:
    """With what the environment sets. A misspelt variable is refused, since it may hold a password."""
    tables = dict(tables)
    for name, text in sorted(os.environ.items()):
        path = name.lower().removeprefix(ENV_PREFIX.lower())
        table = next((table for table in Settings.model_fields if f"{path}_".startswith(f"{table}_")), None)
        if table is None or not name.upper().startswith(ENV_PREFIX):
            continue
        key, given = path.removeprefix(table), tables.get(table, {})
        if not key:
            value = _json(name, text)
            tables[table] = given | value if isinstance(given, dict) and isinstance(value, dict) else value
        elif _repeats(table):
            raise InputError(f"{name}: set [[{table}]] in the config, not in the environment")
        elif key[1:] in _keys_of(table):
            right = f"{ENV_PREFIX}{table}_{key}".upper()
            raise InputError(f"{name}: put two underscores after the table, as in {right}")
        elif key.startswith("__") and isinstance(given, dict):
            field = next(tables_in(Settings.model_fields[table].annotation)).model_fields.get(key[2:])
            tables[table] = given | {
                key[2:]: _json(name, text) if field and _is_list(field.annotation) else text
            }
    return tables


def _json(variable: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f'{variable} is not valid JSON; write a list like ["a", "b"] or [1, 2]') from None


def _is_list(annotation: object) -> bool:
    return typing.get_origin(annotation) is tuple or any(map(_is_list, typing.get_args(annotation)))


def _root_causes(mistakes: list[ErrorDetails]) -> list[ErrorDetails]:
    """A list whose items are wrong is also reported as too short, which would mislead."""
    parents = {mistake["loc"][:depth] for mistake in mistakes for depth in range(len(mistake["loc"]))}
    return [mistake for mistake in mistakes if mistake["loc"] not in parents]


def _explain(mistake: ErrorDetails) -> tuple[tuple[str | int, ...], str]:
    """Where it is, and what to do about it."""
    path, kind = [part for part in mistake["loc"] if part not in CORNER_FORMS], mistake["type"]
    radio_kind = path.pop(2) if path[:1] == ["radios"] and len(path) > 2 else None
    keys = [part for part in path if isinstance(part, str)]
    if "in degrees" in mistake["loc"] and kind in ("extra_forbidden", "missing"):
        problem = "write a corner as [x, y], or as {latitude = 52.5163, longitude = 13.3777}"
    elif kind == "extra_forbidden":
        problem = _unknown_key(keys[-1], _keys_of(keys[0], radio_kind), keys[0])
    elif len(keys) == 1 and kind == "tuple_type":
        problem = f"write [[{keys[0]}]] with double brackets, once for each entry"
    elif len(path) == 1 and kind == "model_type":
        problem = f"write [{keys[0]}] once, with single brackets"
    elif _is_point(path) and kind in ("too_long", "missing", "tuple_type"):
        problem = POINT_FIX
    elif kind == "union_tag_invalid":
        problem = f"kind must be one of {mistake['ctx']['expected_tags']}"
    else:
        problem = VALUE_FIXES.get(kind) or re.sub(r"^(Value error,|Input|String|Tuple) ", "", mistake["msg"])
    variable = ENV_PREFIX + "__".join(keys).upper()
    if variable in os.environ:
        return (), f"{variable} (from the environment): {problem}"
    return tuple(_shown(part) if isinstance(part, str) else part for part in path), problem


def _is_point(path: list[str | int]) -> bool:
    if "position" in path:
        return True
    return bool({"polygon", "outline", "floor_plan_corners"} & set(path)) and isinstance(path[-1], int)


def _shown(key: str) -> str:
    """An unknown key may be a pasted secret, or hold control characters."""
    return key if re.fullmatch(r"[A-Za-z_ -]{1,28}(\d[a-z]?)?", key) else f"{key[:3]!r}..."


def _unknown_key(key: str, known: list[str], table: str | None = None) -> str:
    import difflib  # a daemon with a sound config need not load it

    homes = [
        f"[[{other}]]" if _repeats(other) else f"[{other}]"
        for other in Settings.model_fields
        if other != table and key in _keys_of(other)
    ]
    if close := difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.8 if homes else 0.6):
        return f"unknown key; did you mean {close[0]}?"
    if homes and not (table and key in _keys_of(table)):
        return f"unknown key here; it belongs under {' or '.join(homes)}"
    return f"unknown key; the keys here are {', '.join(known)}"


def tables_in(annotation: object) -> Iterator[type[BaseModel]]:
    """The models that a field of Settings may hold."""
    if not typing.get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from tables_in(argument)


def _repeats(table: str) -> bool:
    return typing.get_origin(Settings.model_fields[table].annotation) is tuple


def _keys_of(table: str, radio_kind: object = None) -> list[str]:
    return [
        key
        for model in tables_in(Settings.model_fields[table].annotation)
        if radio_kind is None or radio_kind in typing.get_args(model.model_fields["kind"].annotation)
        for key in model.model_fields
    ]
