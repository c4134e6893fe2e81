"""What a sensor's settings ask of its model, and by which rule the answers become events."""

from edge_pad._base import EdgePadError
from edge_pad._config import SensorSettings
from edge_pad._model import DetectorModel, Model, watching
from edge_pad._rules import Follower, Totals, TrackFollower, Tracks, Vote
from edge_pad._service.model_queue import QueuedAnswerer, Ticket
from edge_pad._tasks import Question

_AT_A_LINE = 0.9  # of the usual threshold: a passing object's best score may fall between two looks


def follower_for(
    model: Model,
    settings: SensorSettings,
    frames: int | None,
    careful: bool = True,
    ticket: Ticket | None = None,
    totals: Totals | None = None,
) -> Follower:
    """With a `ticket`, the model is run through its queue. Crossings are added to `totals`."""
    if model.input.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {model.input.shape}, not video.")
    tracked = settings.moving or settings.line is not None
    question = Question(
        classes=settings.classes,
        count=settings.count,
        zone=settings.corners,
        threshold=settings.threshold,
        min_confidence=settings.min_confidence,
        forgive_ties=settings.forgive_ties,
        tiles=settings.tiles,
        tracked=tracked,
    )
    queued = QueuedAnswerer(ticket, lambda own: watching(own, settings.classes).answerer(question)) if ticket else None
    stream = watching(model, settings.classes).frame_stream(
        question, settings.budget, seed=settings.seed, frames=frames, answerer=queued, max_seconds=settings.max_age
    )
    if len(set(settings.holds)) > 1 and None in stream.task.subjects:
        raise EdgePadError("Give --hold one number. This model gives a class, of which none is said to come or go.")
    if not tracked:
        return Follower(stream, Vote(*settings.holds), settings.max_age, careful)
    if not isinstance(model, DetectorModel):
        raise EdgePadError("--moving and --line need a detector. This model does not say where things are.")
    threshold = settings.threshold or model.threshold * (_AT_A_LINE if settings.line else 1)
    threshold = max(threshold, settings.min_confidence)
    rule = Tracks(settings.holds, threshold, settings.moving, settings.has_states, {} if totals is None else totals)
    return TrackFollower(stream, rule, settings.max_age, careful)
