"""Certifying: the only code that runs the held-out samples."""

from edge_pad_converter._certify.plans import Certificate, certify
from edge_pad_converter._certify.reasons import caveats, why_no_exits
from edge_pad_converter._certify.speed import held_out_speed
from edge_pad_converter._certify.trace import Trace, in_use, trace_held_out
