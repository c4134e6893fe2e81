"""What an answer is, for each kind of model."""

from edge_pad._tasks.classify import ClassTask
from edge_pad._tasks.prediction import Prediction, among_labels, logits_of, without_output
from edge_pad._tasks.task import UNKNOWN, Answer, Question, Reading, Task

__all__ = [
    "UNKNOWN",
    "Answer",
    "ClassTask",
    "Prediction",
    "Question",
    "Reading",
    "Task",
    "among_labels",
    "logits_of",
    "without_output",
]
