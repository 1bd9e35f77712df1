"""What is wrong now, for `health`. Each cause is logged once, however often it comes and goes."""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, Self

REPEAT_AFTER_S = 3600.0  # a problem is logged again if it returns after this long
MOST_LISTED = 50

log = logging.getLogger(__name__)


class Problem(NamedTuple):
    code: str  # a snake_case word that stays the same for as long as the cause does
    cause: str
    fix: str = ""
    blocking: bool = False  # it keeps positions from being found or delivered
    subject: str | None = None  # what tells it from others with its code, each of which is logged

    @classmethod
    def of(cls, code: str, message: str, *, blocking: bool = False, subject: str | None = None) -> Self:
        """From a message in the form "cause; fix"."""
        cause, _, fix = message.partition("; ")
        return cls(code, cause, fix, blocking, subject)

    @property
    def message(self) -> str:
        return f"{self.cause}; {self.fix}" if self.fix else self.cause


class Verdict(NamedTuple):
    """The one thing to tell the user."""

    state: Literal["ok", "starting", "warning", "failing"]
    code: str | None = None
    cause: str | None = None
    fix: str | None = None

    @classmethod
    def of(cls, problems: Sequence[Problem], waiting_for: str | None) -> "Verdict":
        """`problems` has the blocking ones first."""
        if problems and (problems[0].blocking or not waiting_for):
            code, cause, fix, blocking, _ = problems[0]
            return cls("failing" if blocking else "warning", code, cause, fix or None)
        return cls("starting", "starting", f"waiting for {waiting_for}") if waiting_for else cls("ok")


class Problems:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._sources: dict[Callable[[], Iterable[Problem]], bool] = {}
        self._reported: dict[str, Problem] = {}
        self._seen_s: dict[tuple[str, str | None, bool], float] = {}  # by code, subject and `blocking`

    def watch(self, source: Callable[[], Iterable[Problem]], *, logged: bool = False) -> None:
        """Ask this source for its problems at every `current`. `logged` says that it logs them itself."""
        self._sources[source] = logged

    def set(
        self,
        code: str,
        message: str | None,
        error: BaseException | None = None,
        *,
        blocking: bool = False,
        subject: str | None = None,
    ) -> None:
        """The one problem with this code, as "cause; fix", or None once it is over."""
        if message is None:
            self._reported.pop(code, None)
        else:
            self._reported[code] = Problem.of(code, message, blocking=blocking, subject=subject)
            self._log_if_new(self._reported[code], error)

    def current(self) -> list[Problem]:
        """The blocking ones first, and otherwise in the order in which their sources were added."""
        logged = {problem: logs for source, logs in self._sources.items() for problem in source()}
        found = sorted([*logged, *self._reported.values()], key=lambda problem: not problem.blocking)
        del found[MOST_LISTED:]
        now_s = self._clock()
        self._seen_s = {key: at_s for key, at_s in self._seen_s.items() if now_s - at_s < REPEAT_AFTER_S}
        for problem in found:
            if not logged.get(problem):
                self._log_if_new(problem)
        return found

    def log_recovery(self) -> None:
        """A failure after this is logged again, or the log would end on good news while it lasts."""
        log.info("working again")
        self._seen_s = {key: at_s for key, at_s in self._seen_s.items() if not key[-1]}

    def _log_if_new(self, problem: Problem, error: BaseException | None = None) -> None:
        key, now_s = (problem.code, problem.subject, problem.blocking), self._clock()
        if now_s - self._seen_s.get(key, -math.inf) >= REPEAT_AFTER_S:
            extra = {"code": problem.code, "blocking": problem.blocking}
            log.warning(problem.message, extra=extra, exc_info=error)
        self._seen_s[key] = now_s
