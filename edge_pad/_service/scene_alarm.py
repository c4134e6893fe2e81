"""Noticing that a camera has been moved or covered."""


class SceneAlarm:
    """Notices a spell in which nearly every frame is unfamiliar."""

    _SHARE = 0.9  # far above the 5% of false alarms, and below 1 so that a stray frame does not restart the count
    _LEAST_SECONDS, _LEAST_FRAMES = 5.0, 30
    _CALM = 3600.0  # seconds without such a spell, before the next one is news

    def __init__(self) -> None:
        self._began = 0.0
        self._frames = self._unfamiliar = 0
        self._last_spell = float("-inf")

    def see(self, time: float, unfamiliar: bool) -> bool:
        """True once, when a spell has lasted long enough."""
        if not self._frames:
            self._began = time
        self._frames += 1
        self._unfamiliar += unfamiliar
        if self._unfamiliar < self._SHARE * self._frames:
            self._frames = self._unfamiliar = 0
        if self._frames < self._LEAST_FRAMES or time - self._began < self._LEAST_SECONDS:
            return False
        is_news = time - self._last_spell > self._CALM
        self._last_spell, self._frames, self._unfamiliar = time, 0, 0
        return is_news
