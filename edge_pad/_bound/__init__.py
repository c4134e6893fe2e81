"""The bound on changed answers: its statistical tests, the walk along a path, and the live audit."""

from edge_pad._bound.audit import Auditor, AuditReport
from edge_pad._bound.calibration import fit_logistic
from edge_pad._bound.copies import copy_radius, find_scenes, near_any, sketch, spaced_in_time, typical_distance, weigh
from edge_pad._bound.evidence import FITTED, Evidence
from edge_pad._bound.ledger import Ledger
from edge_pad._bound.replay import Record, Recorder, Replay
from edge_pad._bound.settings import Terms, certified_setting, fixed_setting, groups_of, levels_for, spares_classes
from edge_pad._bound.tests import TESTS, least_budget, passing_rate, samples_needed
from edge_pad._bound.walk import first_taken, last_certified, losses_of, path_from, stored_path
