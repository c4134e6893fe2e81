"""`edge-pad learn`: teaching a model a labelled data set, and certifying its exits again on held-out samples."""

from collections import Counter
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import PurePath

import numpy as np
from msgspec import structs

from edge_pad import _bound
from edge_pad._base import EdgePadError, log, printable, softmax, some
from edge_pad._bound import Recorder, Replay, Terms
from edge_pad._datasets import Samples, classes_of
from edge_pad._format import Manifest, Plan, Promise, Setting, Taught
from edge_pad._learn import Names, TaughtHead, fit_guard
from edge_pad._model.active_plan import without_teaching
from edge_pad._model.classifier import ClassifierModel
from edge_pad._model.observer import final_sighting
from edge_pad._sources import SNAPSHOT
from edge_pad._tasks import UNKNOWN

_SAME_SAMPLE = 0.9999  # the likeness of a sample to itself, as another run of the model may round it


def true_classes(model: ClassifierModel, samples: Samples) -> np.ndarray | None:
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


def teach(model: ClassifierModel, samples: Samples) -> Counter[str]:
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


def _record(model: ClassifierModel, taught: TaughtHead, samples: Samples, classes: np.ndarray | None) -> Replay:
    """One pass through the runtime's own heads and guards. Taught samples and their copies prove nothing."""
    recorder, manifest = Recorder(model.predictor.cascade), model.bundle.manifest
    guards, final = [fit_guard(taught, index) for index in range(len(manifest.exits))], recorder.final
    positions, evidence = _bound.weigh(samples, manifest, np.arange(len(samples)), classes)
    answers, repeats, referrals = [], [], []
    for position, sample in samples.read(model.input, positions):
        if not recorder.add(raw := sample.ravel(), None):
            raise EdgePadError(f"{samples.name(position)} makes the model give NaN. Remove or repair that sample.")
        seen = final_sighting(final, *final.score(), taught.layout(raw))
        answers.append(taught.revise(seen, softmax(final.logits(final.scores)), 0.0).index)
        repeats.append(taught.nearest(seen) > _SAME_SAMPLE)
        asked = ((guard, *recorder.last[index]) for index, guard in enumerate(guards))
        referrals.append([bool(guard and guard.bound_to(head.features)(best)) for guard, head, best in asked])
    if any(repeats):
        log.warning(f"{sum(repeats)} held-out samples were also taught, and do not count towards the bound.")
    *exits, whole = recorder.records()
    records = [replace(exit, referred=own) for exit, own in zip(exits, np.transpose(referrals), strict=True)]
    records.append(replace(whole, answers=np.array(answers)))
    return Replay(records, None if classes is None else classes[positions], evidence.with_fitted(np.array(repeats)))


def _keeping_levels(old: Setting, new: Setting) -> Setting:
    """Confidence and the unknown levels stay as they were fitted for the model's own classes."""
    return structs.replace(
        old, thresholds=new.thresholds, measured=new.measured, selective=[], selective_calibration=None
    )


def _certified_plan(plan: Plan, replay: Replay, promise: Promise, level: float | None) -> Plan:
    """Without a level, the samples are too few to certify this plan beside the others."""
    stored = [setting.thresholds for setting in sorted(plan.settings, key=lambda setting: setting.budget or 0)]
    path = _bound.path_from(plan.path or stored, len(plan.exits))  # format 1 kept only the points that it certified
    groups = _bound.groups_of(promise.metric, replay.whole, replay.truth)
    classes = np.unique(groups).tolist() if promise.per_class else None
    settings = []
    for old in plan.settings:
        if level is None:
            new = _bound.fixed_setting(replay, np.full(len(plan.exits), np.inf), promise.level)
        elif old.budget is None:
            new = _bound.fixed_setting(replay, _bound.path_from([old.thresholds], len(plan.exits))[0], level)
        else:
            new = _bound.certified_setting(replay, path, Terms(promise.metric, old.budget, level, classes))
        settings.append(_keeping_levels(old, new))
    return Plan(plan.exits, plan.planned_shares, settings)


def _levels(manifest: Manifest, count: int) -> dict[int, float]:
    """For each plan that can be certified. The one in use comes first, and so gets most of the allowed error."""
    promise = manifest.promise
    order = sorted(range(len(manifest.plans)), key=lambda index: index != manifest.plan)
    if promise.budget is None:
        return dict.fromkeys(order, promise.level)
    terms = Terms(promise.metric, promise.budget, promise.level)
    return dict(zip(order, _bound.levels_for(len(order), count, terms), strict=False))


def _require_enough(count: int, promise: Promise) -> None:
    needed = 1 if promise.budget is None else _bound.samples_needed(promise.metric, promise.budget, promise.level)
    if count < needed:
        raise EdgePadError(
            f"--holdout has {count} distinct samples that were not taught, but this bundle's bound needs at least "
            f"{needed}, and keeps more speed with {5 * needed}. Give more, or leave out --holdout."
        )


def recertify(model: ClassifierModel, samples: Samples) -> list[str]:
    """Certify the taught model's exits. Returns the taught labels that the samples lack, and so say nothing about."""
    head, manifest, samples = model.plan.head, without_teaching(model.bundle).manifest, model.in_view(samples)
    assert head is not None and not head.no_exits_because
    promise, classes = manifest.promise, true_classes(model, samples)
    if classes is None and promise.metric == "accuracy_drop":
        raise EdgePadError("This bundle bounds the loss of accuracy, so --holdout needs labels. Use class folders.")
    _require_enough(len(samples), promise)
    recorded = _record(model, head, samples, classes)
    count = recorded.evidence.count
    _require_enough(count, promise)
    levels = _levels(manifest, count)
    plans = [
        _certified_plan(plan, recorded.through(plan.exits), promise, levels.get(index))
        for index, plan in enumerate(manifest.plans)
    ]
    whole = _keeping_levels(manifest.whole, _bound.fixed_setting(recorded.through([]), np.zeros(0), promise.level))
    promise = structs.replace(promise, samples=count, audited=False)
    model.certify(Taught([], False, promise=promise, plans=plans, whole=whole))
    present = set((recorded.whole if recorded.truth is None else recorded.truth).tolist())
    missing = [head.labels[index] for index in head.positions if index not in present]
    if missing:
        log.warning(f"--holdout has no sample of {some(missing)}, so the bound does not cover such inputs. Add some.")
    return missing
