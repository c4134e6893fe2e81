"""The routes that a classifier's answers take, with what it was taught applied.

A lesson can change the whole model's answer on inputs that leave early, and the conversion's bound says nothing about
those. So a taught model's exits serve only streams, whose audits hold them to a budget, until `learn --holdout` has
certified them again.
"""

import dataclasses
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import structs

from edge_pad._base import softmax
from edge_pad._engine import alarm_at
from edge_pad._format import TAUGHT, Bundle, Manifest, Taught
from edge_pad._learn import TaughtHead, fit_guard, read_head
from edge_pad._model.audited_exits import AuditedExits
from edge_pad._model.observer import final_sighting
from edge_pad._model.predictor import Mode, Predictor, Referrals
from edge_pad._tasks import Prediction, among_labels, without_output

SIGMOIDS = (
    "This model has one sigmoid for each of several labels, but teaching chooses one label, and has no such output. "
    "Use it untaught, or teach classes in place of its own with --replace."
)
_UNCERTIFIED = (
    "Their bound was certified before the teaching. Streams still use them, under their own bound. For single answers, "
    "certify them again with `edge-pad learn BUNDLE --holdout DATA -o BUNDLE`."
)


def without_teaching(bundle: Bundle) -> Bundle:
    tables = {name: table for name, table in bundle.tables.items() if not name.startswith(f"{TAUGHT}/")}
    return dataclasses.replace(bundle, manifest=structs.replace(bundle.manifest, taught=None), tables=tables)


def _without_exits(manifest: Manifest, reason: str) -> Manifest:
    notes = structs.replace(manifest.notes, no_exits_because=reason if manifest.plans else None)
    return structs.replace(manifest, plans=[], plan=None, notes=notes)


def _uncropped(manifest: Manifest) -> Manifest:
    spec = manifest.input
    resize = "squash" if spec.resize == "crop" else spec.resize
    return structs.replace(manifest, input=structs.replace(spec, resize=resize, crop_share=1.0))


def _for_streams(manifest: Manifest, head: TaughtHead | None, certificate: Taught | None) -> Manifest:
    if head and head.basis.replaces and not head.basis.keeps_crop:
        manifest = _uncropped(manifest)
    if head and head.no_exits_because:
        return _without_exits(manifest, head.no_exits_because)
    if certificate is None or certificate.promise is None:
        return manifest
    pairs = zip(manifest.plans, certificate.plans, strict=False)
    plans = [structs.replace(own, settings=new.settings) for own, new in pairs] or manifest.plans
    failed = f"None passed on the {certificate.promise.samples} held-out samples that `edge-pad learn` was given."
    notes = structs.replace(manifest.notes, no_exits_because=failed) if manifest.plan is not None else manifest.notes
    whole = certificate.whole or manifest.whole
    return structs.replace(manifest, promise=certificate.promise, plans=plans, whole=whole, notes=notes)


def _for_single_answers(manifest: Manifest, head: TaughtHead | None, certificate: Taught | None) -> Manifest:
    manifest = _for_streams(manifest, head, certificate)
    holds = head is None or head.keeps_bound or (certificate is not None and certificate.promise is not None)
    return manifest if holds else _without_exits(manifest, _UNCERTIFIED)


def _mean_time(manifest: Manifest) -> float | None:
    """As a share of the whole model's; None where the bundle does not say."""
    plan = None if manifest.plan is None else manifest.plans[manifest.plan]
    setting = plan and plan.setting_within(manifest.promise.budget)
    if not (plan and setting and setting.has_exits):
        return 1.0
    return float(np.dot(plan.costs, setting.measured.exit_shares)) if plan.costs else None


class ActivePlan:
    """For one state of the teaching. Not for two threads at once."""

    def __init__(
        self, untaught: Manifest, predictor: Predictor, head: TaughtHead | None, certificate: Taught | None = None
    ) -> None:
        """`certificate` holds the plans that were certified for the model as it is taught now."""
        self._predictor, self._final = predictor, predictor.cascade.final
        self.head, self.certificate = head, certificate
        self.manifest = _for_single_answers(untaught, head, certificate)
        self.stream_manifest = _for_streams(untaught, head, certificate)
        exits, self.setting = predictor.policy.setting(self.manifest)
        self.whole = predictor.mode([], untaught.whole)
        self.early = predictor.mode(exits, self.setting)
        self._referrals: WeakKeyDictionary[Mode, Referrals] = WeakKeyDictionary()
        budget = self.setting.budget  # None for a threshold that was set by hand, which is then followed as it is
        self._audits = AuditedExits(budget) if budget and self.manifest.promise.audited and self.early.exits else None

    @staticmethod
    def manifest_of(bundle: Bundle) -> Manifest:
        """A bundle's manifest with the plans that `predict` may run, and the speed-up that their shares foretell."""
        stored = bundle.manifest
        manifest = _for_single_answers(stored, read_head(bundle), stored.taught)
        if stored.taught is None:
            return manifest
        before, after, measured = _mean_time(stored), _mean_time(manifest), stored.notes.speedup
        speedup = 1.0 if after == 1.0 else measured * before / after if before and after and measured else None
        return structs.replace(manifest, notes=structs.replace(manifest.notes, speedup=speedup))

    @cached_property
    def alarm(self) -> float | None:
        """The novelty above which the whole model's answer is unknown. None where nothing ever is."""
        if self.head and not self.head.basis.has_own_novelty:
            return alarm_at(None, self._predictor.policy.false_alarms)
        return self.whole.alarm if self.manifest.has_tables else None

    def answer(self, mode: Mode, raw: np.ndarray) -> Prediction:
        """The answer along any route. That of single answers, `early`, is audited where the bound needs it."""
        said = self._predictor.answer(mode, raw) if self.head is None else self._taught_answer(self.head, mode, raw)
        if self._audits is None or mode is not self.early:
            return said
        return self._audits.checked(said, lambda: self.answer(self.whole, raw))

    def _taught_answer(self, head: TaughtHead, mode: Mode, raw: np.ndarray) -> Prediction:
        if head.no_exits_because or not mode.exits:
            return self.revise(self._predictor.answer(self.whole, raw), raw)
        referrals = self._referrals.get(mode)
        if referrals is None:
            gates = ((gate, fit_guard(head, mode.indices[gate.number])) for _, _, gate in mode.route[:-1] if gate)
            referrals = {gate.number: guard.bound_to(gate.head.features) for gate, guard in gates if guard}
            self._referrals[mode] = referrals
        said = self._predictor.answer(mode, raw, referrals)
        return self.revise(said, raw, mode.alarm) if said.exit is None else among_labels(said, head.labels)

    def revise(self, said: Prediction, raw: np.ndarray, alarm: float | None = None) -> Prediction:
        """The taught answer, given the whole model's own for the sample that ran last."""
        if (head := self.head) is None:
            return said
        final, replaces = self._final, head.basis.replaces
        seen = final_sighting(final, *final.score(), head.layout(raw))
        new = head.revise(seen, final.scores[:0] if replaces else softmax(final.logits(final.scores)), said.novelty)
        unchanged = new.index == said.index and not replaces
        confidence = said.confidence if unchanged else float(head.output(new.scores)[new.index])
        line = self.alarm if alarm is None else alarm
        revised = Prediction(
            new.index, head.labels[new.index], confidence, None, line is not None and new.novelty > line, new.novelty,
            False, new.scores.tobytes(), head, head.labels, said.kl, said.z,
        )  # fmt: skip
        return without_output(revised, SIGMOIDS) if final.sigmoids and not replaces else revised
