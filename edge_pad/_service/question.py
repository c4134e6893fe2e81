"""What a sensor's settings ask of its model, and by which rule the answers become events."""

from edge_pad._base import EdgePadError
from edge_pad._config import SensorSettings
from edge_pad._model import Model, watching
from edge_pad._rules import Follower, Vote
from edge_pad._service.model_queue import QueuedAnswerer, Ticket
from edge_pad._tasks import Question


def follower_for(
    model: Model, settings: SensorSettings, frames: int | None, careful: bool = True, ticket: Ticket | None = None
) -> Follower:
    """With a `ticket`, the model is run through its queue."""
    if model.input.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {model.input.shape}, not video.")
    question = Question(
        classes=settings.classes,
        count=settings.count,
        zone=settings.corners,
        threshold=settings.threshold,
        min_confidence=settings.min_confidence,
        forgive_ties=settings.forgive_ties,
    )
    queued = QueuedAnswerer(ticket, lambda own: watching(own, settings.classes).answerer(question)) if ticket else None
    stream = watching(model, settings.classes).frame_stream(
        question, settings.budget, seed=settings.seed, frames=frames, answerer=queued
    )
    return Follower(stream, Vote(settings.hold), settings.max_age, careful)
