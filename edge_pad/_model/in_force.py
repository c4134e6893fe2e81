"""The plans that a bundle may run, once teaching is taken into account."""

import dataclasses

import numpy as np
from msgspec import structs

from edge_pad._format import TAUGHT, Bundle, Manifest, Plan, Setting, Taught
from edge_pad._learn import Teacher


def without_teaching(bundle: Bundle) -> Bundle:
    tables = {name: table for name, table in bundle.tables.items() if not name.startswith(f"{TAUGHT}/")}
    return dataclasses.replace(bundle, manifest=structs.replace(bundle.manifest, taught=None), tables=tables)


def certified_as(manifest: Manifest, certificate: Taught | None, teacher: Teacher | None) -> Manifest:
    if teacher and not teacher.keeps_exits:
        return structs.replace(manifest, plans=[], plan=None)
    if certificate is None or certificate.promise is None:
        return manifest
    pairs = zip(manifest.plans, certificate.plans, strict=False)
    plans = [structs.replace(own, settings=new.settings) for own, new in pairs] or manifest.plans
    return structs.replace(
        manifest, promise=certificate.promise, plans=plans, whole=certificate.whole or manifest.whole
    )


def in_force(bundle: Bundle) -> Manifest:
    """The manifest as it runs. Without a new certificate, the exits' shares are estimates from the guards' tables."""
    taught, teacher = bundle.manifest.taught, Teacher.from_bundle(bundle)
    manifest = certified_as(bundle.manifest, taught, teacher)
    if taught is None or teacher is None:
        return manifest
    if taught.promise is None:
        manifest = structs.replace(manifest, plans=[_with_referrals(plan, teacher) for plan in manifest.plans])
    notes = structs.replace(manifest.notes, speedup=_speedup(bundle.manifest, manifest))
    if taught.promise and manifest.plan is not None:
        failed = f"None passed on the {taught.promise.samples} held-out samples that `edge-pad learn` was given."
        notes = structs.replace(notes, no_exits_because=failed)
    if not teacher.keeps_exits and bundle.manifest.plans:
        cause = "The model's classes were replaced" if taught.replace else "An older edge-pad taught this bundle"
        remedy = "" if taught.replace else " To get them back, teach it again with --reset and the same samples."
        notes = structs.replace(notes, no_exits_because=f"{cause}, so its exits do not know what it learned.{remedy}")
    return structs.replace(manifest, notes=notes)


def _with_referrals(plan: Plan, teacher: Teacher) -> Plan:
    kept = np.array([1 - guard.expected if (guard := teacher.guard(exit)) else 1.0 for exit in plan.exits])

    def lowered(shares: list[float]) -> list[float]:
        early = kept * shares[:-1]
        return [*early.tolist(), max(1 - float(early.sum()), 0.0)]

    def estimated(setting: Setting) -> Setting:
        measured = structs.replace(setting.measured, exit_shares=lowered(setting.measured.exit_shares))
        return structs.replace(setting, measured=measured)

    settings = [estimated(setting) for setting in plan.settings]
    return structs.replace(plan, planned_shares=lowered(plan.planned_shares), settings=settings)


def _mean_time(manifest: Manifest) -> float | None:
    """As a share of the whole model's; None where the bundle does not say."""
    plan = None if manifest.plan is None else manifest.plans[manifest.plan]
    setting = plan and plan.setting_within(manifest.promise.budget)
    if not (plan and setting and setting.has_exits):
        return 1.0
    return float(np.dot(plan.costs, setting.measured.exit_shares)) if plan.costs else None


def _speedup(untaught: Manifest, taught: Manifest) -> float | None:
    before, after, measured = _mean_time(untaught), _mean_time(taught), untaught.notes.speedup
    if after == 1.0:
        return 1.0
    return measured * before / after if before and after and measured else None
