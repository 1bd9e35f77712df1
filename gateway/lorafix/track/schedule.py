"""When to solve. A solve is costly and each teaches less than the last, so the gaps between them grow."""

import math

LONGEST_GAP_S = 900.0
GAP_WITH_NEWS_S = 600.0  # the longest, once a node has been placed from the map alone
GROWTH, EAGER_GROWTH = 2.0, 0.4  # the next gap over the time so far: usually, and while much is learned
MORE_LINKS = 1.5  # a site that has grown by this factor is solved again at once
NEW_READINGS = 0.5  # for each link, without which a solve would say much the same as the last


class Schedule:
    """It goes by the readings and their times, so a replay solves just when the daemon would have."""

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self._began_s = self._solved_s = self._wanted_s = -math.inf
        self._links = self._readings = 0
        self._news = self._eager = False

    def restart(self) -> None:
        """The site is not what it was: solve now, and then often again."""
        self._began_s = self._solved_s = self._wanted_s = -math.inf

    def want(self, by_s: float) -> None:
        """Solve at this time, or as soon as the least gap allows, even without further readings."""
        self._wanted_s = min(self._wanted_s, by_s)

    def note(self, readings: int, news: bool) -> None:
        self._readings, self._news = self._readings + readings, self._news or news

    def due(self, now_s: float, links: int) -> bool:
        waited_s = now_s - self._solved_s
        if waited_s < self._interval_s:
            return bool(links and self._readings and not self._links)
        if now_s >= self._wanted_s or (self._readings and links > MORE_LINKS * self._links):
            return True
        if self._readings and waited_s >= (GAP_WITH_NEWS_S if self._news else LONGEST_GAP_S):
            return True
        gap_s = (self._solved_s - self._began_s) * (EAGER_GROWTH if self._eager else GROWTH)
        return self._readings > NEW_READINGS * links and waited_s >= gap_s

    def solving(self, now_s: float, links: int, eager: bool) -> None:
        if math.isinf(self._began_s) or not self._links:
            self._began_s = now_s
        self._solved_s, self._wanted_s, self._links, self._eager = now_s, math.inf, links, eager
        self._readings, self._news = 0, False
