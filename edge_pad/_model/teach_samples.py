"""`edge-pad learn`: teaching a model a whole labelled data set."""

from collections import Counter
from fnmatch import fnmatch
from pathlib import PurePath

import numpy as np

from edge_pad._base import EdgePadError, log, printable
from edge_pad._datasets import Samples, classes_of
from edge_pad._learn import Names
from edge_pad._model.teachable import TeachableModel
from edge_pad._sources import SNAPSHOT
from edge_pad._tasks import UNKNOWN


def true_classes(model: TeachableModel, samples: Samples) -> np.ndarray | None:
    """Each sample's class among `model.labels`. A tag means what it meant when it was taught."""
    head = model.plan.head
    if head is None or samples.tags is None:
        return classes_of(samples.tags, model.labels)
    labels = Names(head.basis.own, quiet=True).labels_for(samples.tags, head.taught)
    if set(labels.values()) <= set(model.labels):
        position = {label: index for index, label in reversed(list(enumerate(model.labels)))}
        return np.array([position[labels[tag]] for tag in samples.tags])
    return classes_of(samples.tags, model.labels)


def _short(name: str) -> str:
    """Enough to find the file by. A bundle may be passed on, and should not tell where its owner keeps things."""
    return printable("/".join(PurePath(name).parts[-2:]))


def teach(model: TeachableModel, samples: Samples) -> Counter[str]:
    """Returns how many samples each label had."""
    if (tags := samples.tags) is None:
        raise EdgePadError("Teaching needs labels. Put the samples in a folder for each class, or save them with y.")
    labels = model.names.labels_for(tags, model.plan.head.taught if model.plan.head else ())
    rank = {tag: number for number, tag in enumerate(labels)}
    order = sorted(range(len(tags)), key=lambda position: rank[tags[position]])  # new classes are numbered in order
    if UNKNOWN not in model.labels:
        unsorted = {at for at in order if tags[at] == UNKNOWN and fnmatch(samples.name(at), SNAPSHOT)}
        order = [at for at in order if at not in unsorted]
        if unsorted:
            log.warning(f"Left out {len(unsorted)} snapshots in {UNKNOWN!r}. To teach them, move them into a class.")
    read = model.in_view(samples).read(model.input, order)
    model.learn_all((raw.ravel(), labels[tags[position]], _short(samples.name(position))) for position, raw in read)
    return Counter(labels[tags[position]] for position in order if position not in samples.unreadable)
