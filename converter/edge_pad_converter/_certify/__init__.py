"""Certifying: the only code that runs the held-out samples."""

from edge_pad_converter._certify.plans import Certificate, certify, groups_of, replay_of
from edge_pad_converter._certify.replay import in_use
from edge_pad_converter._certify.trace import Trace, trace_held_out

__all__ = ["Certificate", "Trace", "certify", "groups_of", "in_use", "replay_of", "trace_held_out"]
