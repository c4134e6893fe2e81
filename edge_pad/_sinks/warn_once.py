"""What goes wrong in a service is said once, and stops nothing else."""

from edge_pad._base import EdgePadError, log
from edge_pad._sources import hide_passwords


def reason_for(error: Exception) -> str:
    """Fit to show: it holds no password."""
    return hide_passwords(str(error) if isinstance(error, EdgePadError | OSError) else repr(error))


class WarnOnce:
    """A warning that is not repeated for as long as its reason stays the same."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self.reason: str | None = None

    @property
    def text(self) -> str | None:
        return self.reason and f"{self._subject}: {self.reason}"

    def make(self, reason: str) -> None:
        if reason != self.reason:
            log.warning(f"{self._subject}: {reason}")
        self.reason = reason

    def withdraw(self) -> None:
        self.reason = None
