"""`edge-pad learn`: teaching a model a whole labelled data set."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._datasets import Samples, classes_of
from edge_pad._learn import Names
from edge_pad._model.classifier import ClassifierModel


@dataclass(frozen=True)
class Lessons:
    classes: list[dict[str, Any]]  # for each: how many samples there were, and how many the model now gets right
    digests: set[bytes]


def digest(raw: np.ndarray) -> bytes:
    return hashlib.blake2b(raw.astype(np.float32).tobytes(), digest_size=12).digest()


def true_classes(model: ClassifierModel, samples: Samples) -> np.ndarray | None:
    """Each sample's class among `model.labels`. A tag means what it meant when it was taught."""
    teacher = model.teaching.teacher
    if teacher is None or samples.tags is None:
        return classes_of(samples.tags, model.labels)
    labels = Names(teacher.own, quiet=True).labels_for(samples.tags, teacher.taught)
    if set(labels.values()) <= set(model.labels):
        position = {label: index for index, label in reversed(list(enumerate(model.labels)))}
        return np.array([position[labels[tag]] for tag in samples.tags])
    return classes_of(samples.tags, model.labels)


def teach(model: ClassifierModel, samples: Samples) -> Lessons:
    if samples.tags is None:
        raise EdgePadError("Teaching needs labels. Put the samples in a folder for each class, or save them with y.")
    before, tags = set(model.labels), samples.tags
    teaching, digests = model.teaching, set()
    labels = teaching.names.labels_for(tags, teaching.teacher.taught if teaching.teacher else ())
    rank = {tag: number for number, tag in enumerate(labels)}
    order = sorted(range(len(tags)), key=lambda position: rank[tags[position]])  # new classes are numbered in order
    for position, raw in samples.read(model.input, order):
        teaching.learn(raw.ravel(), labels[tags[position]])
        digests.add(digest(raw))
    taught, right = Counter[str](), Counter[str]()
    for position, raw in samples.read(model.input):
        label = labels[tags[position]]
        taught[label] += 1
        right[label] += teaching.answer(teaching.early, raw.ravel()).label == label
    classes = [
        {"label": label, "new": label not in before, "samples": count, "right_now": right[label]}
        for label, count in taught.items()
    ]
    return Lessons(classes, digests)
