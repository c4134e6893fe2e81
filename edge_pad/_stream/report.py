"""What `Stream.report` returns."""

from dataclasses import dataclass

from edge_pad._base import percent

REUSED, WHOLE_MODEL = "reused", "whole model"


@dataclass(frozen=True)
class StreamReport:
    """What a stream has done since it began."""

    frames: int
    shares: dict[str, float]  # of the frames, by what answered: "reused", each exit's name, and "whole model"
    audits: int  # frames on which the whole model checked a shortcut's answer
    changed: float  # an estimate of the share of answers that were not the whole model's
    changed_interval: tuple[float, float]  # at 95%
    budget: float

    @property
    def model_share(self) -> float:
        """The share of frames on which any of the model ran."""
        return 1 - self.shares[REUSED]

    def __str__(self) -> str:
        low, high = self.changed_interval
        answered = ", ".join(f"{name} {percent(share)}" for name, share in self.shares.items())
        return (
            f"{self.frames} frames: {answered}. From {self.audits} audits, about {percent(self.changed)} of answers "
            f"changed (95% interval {percent(low)} to {percent(high)}; budget {percent(self.budget)})."
        )
