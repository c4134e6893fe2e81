"""The bound on changed answers: its statistical tests, the walk along a path, and the live audit."""

from edge_pad._bound.audit import Auditor, AuditReport
from edge_pad._bound.records import Record, Recorder
from edge_pad._bound.tests import TESTS, passing_rate, samples_needed
from edge_pad._bound.walk import first_taken, last_certified, losses_of

__all__ = [
    "TESTS",
    "AuditReport",
    "Auditor",
    "Record",
    "Recorder",
    "first_taken",
    "last_certified",
    "losses_of",
    "passing_rate",
    "samples_needed",
]
