"""Logging to standard error: readable on a terminal, JSON anywhere else."""

import json
import logging
import sys
from datetime import UTC, datetime

_STANDARD = {"message", *vars(logging.makeLogRecord({}))}  # a record's other attributes are its `extra`


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        extra = {key: value for key, value in vars(record).items() if key not in _STANDARD}
        event, level = record.getMessage(), record.levelname.lower()
        time = f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        failure = {"exception": self.formatException(record.exc_info)} if record.exc_info else {}
        if not sys.stderr.isatty():
            return json.dumps(
                extra | {"event": event, "level": level, "timestamp": time} | failure, default=repr
            )
        line = " ".join([time, f"[{level}]", event, *(f"{key}={value!r}" for key, value in extra.items())])
        return "\n".join([line, *failure.values()])


def configure(level: str = "info") -> None:
    """`level` is for our own messages. Libraries log only warnings and errors."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("lorafix").setLevel(level.upper())
