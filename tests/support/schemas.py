"""Holding real payloads against docs/schemas."""

import json
from pathlib import Path

import jsonschema

FOLDER = Path(__file__).parents[2] / "docs" / "schemas"


def check(name, payload):
    """Stricter than a subscriber needs to be: a key that the schema does not describe is a failure."""
    schema = json.loads((FOLDER / f"{name}.json").read_text())
    jsonschema.validate(payload, schema | {"additionalProperties": False})


def check_messages(messages):
    """Returns the names of the schemas that were used."""
    used = set()
    for topic, text, _ in list(messages):
        levels = topic.split("/")
        name = "response" if levels[-2] == "response" else levels[-1].removesuffix("s")
        if text and levels[0] == "lorafix" and (FOLDER / f"{name}.json").exists():
            check(name, json.loads(text))
            used.add(name)
    return used
