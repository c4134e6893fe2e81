"""The choices made at load, turned into numbers for one setting."""

import math
from dataclasses import dataclass

import numpy as np

from edge_pad._base import EdgePadError, as_share, require_choice, require_share
from edge_pad._bound import Auditor
from edge_pad._engine import alarm_at, spot_positions
from edge_pad._format import FALSE_ALARM_RATES, RULES, Bundle, Manifest, Setting

_SHARES = {
    "budget": "The budget",
    "false_alarms": "The false-alarm rate",
    "target_accuracy": "The target accuracy",
    "audit": "The audited share",
}


@dataclass(frozen=True)
class Policy:
    budget: float | None = None
    false_alarms: float = 0.05
    unknown_rule: str = "distance"
    target_accuracy: float | None = None
    ensand: bool = False
    audit: float = 0.0

    def __post_init__(self) -> None:
        for name, title in _SHARES.items():
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, as_share(title, value))
        require_choice("The unknown rule", self.unknown_rule, RULES)
        for name, value in (("The budget", self.budget), ("The target accuracy", self.target_accuracy)):
            if value is not None:
                require_share(name, value)
        low, high = FALSE_ALARM_RATES[0], FALSE_ALARM_RATES[-1]
        if not low <= self.false_alarms <= high:
            raise EdgePadError(f"The false-alarm rate must lie between {low} and {high}, not {self.false_alarms}.")
        if not 0 <= self.audit <= 1:
            raise EdgePadError(f"The audited share must lie between 0 and 1, not {self.audit}.")

    @property
    def selects(self) -> bool:
        """May an answer abstain?"""
        return bool(self.ensand or self.target_accuracy)

    def setting(self, manifest: Manifest) -> tuple[list[int], Setting]:
        """The exits in use, and the boldest certified setting within the budget."""
        if manifest.plan is None or self.ensand:
            return [], manifest.whole
        plan = manifest.plans[manifest.plan]
        setting = plan.setting_within(self.budget or manifest.promise.budget)
        return (plan.exits, setting) if setting and setting.has_exits else ([], manifest.whole)

    def stream_setting(self, manifest: Manifest) -> tuple[list[int], Setting]:
        """The exits that a stream may try. Its audits hold them to the budget, so they need not be certified."""
        exits, setting = self.setting(manifest)
        if setting.has_exits or self.selects:
            return exits, setting
        plans = manifest.plans if manifest.plan is None else [manifest.plans[manifest.plan]]
        return next(((plan.exits, plan.uncertified) for plan in plans if plan.uncertified), (exits, setting))

    def calibration(self, setting: Setting) -> list[tuple[float, float]]:
        return (self.target_accuracy and setting.selective_calibration) or setting.calibration

    def alarm(self, setting: Setting) -> float:
        return alarm_at(setting.alarms[self.unknown_rule], self.false_alarms)

    def least_confidence(self, setting: Setting) -> float:
        """Answers below this confidence abstain; infinite where no confidence assures the target."""
        if self.target_accuracy is None:
            return 0.0
        return min((least for least, assured in setting.selective if assured >= self.target_accuracy), default=math.inf)

    def auditor(self, bundle: Bundle, setting: Setting) -> Auditor | None:
        if not self.audit:
            return None
        promised = setting.budget if bundle.manifest.promise.metric == "disagreement" else None
        spots = spot_positions(bundle.manifest.input)
        scale = bundle.tables.get("final/spots/scale", np.ones(len(spots), np.float32))
        return Auditor(self.audit, promised or setting.measured.disagreement_limit, spots, scale)

    def check_target(self, setting: Setting, without_exits: bool = False) -> None:
        if math.isfinite(self.least_confidence(setting)):
            return
        if setting.measured.accuracy is None:
            raise EdgePadError("A target accuracy needs labels. Convert again with labelled held-out samples.")
        best = max((assured for _, assured in setting.selective), default=0.0)
        raise EdgePadError(
            f"{'Without early exits, the' if without_exits else 'The'} held-out samples assure an accuracy of at most "
            f"{math.floor(best * 1000) / 1000}, not {self.target_accuracy}. Lower the target, or convert again with "
            "more held-out samples."
        )
