"""Certifying: the only code that runs the held-out samples."""

from edge_pad_converter._certify.plans import Certificate, certificate_without_samples, certify
from edge_pad_converter._certify.reasons import caveats, why_no_exits
from edge_pad_converter._certify.trace import Trace, held_out_speed, in_use, trace_held_out
