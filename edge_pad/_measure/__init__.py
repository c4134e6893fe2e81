"""Measuring and describing a bundle: eval, bench, tune and inspect."""

from edge_pad._measure.bench import WHOLE, compare, draw, first_answer, hardware, milliseconds
from edge_pad._measure.describe import describe
from edge_pad._measure.detect import compare_detector, evaluate_detector
from edge_pad._measure.evaluate import accuracy_at, evaluate, observe, per_class
from edge_pad._measure.events import LATE, Spell, compare_events
from edge_pad._measure.timing import Contender, interleave, ready_tensors
from edge_pad._measure.tune import tune
from edge_pad._measure.video import Playback, Timeline, evaluate_stream
from edge_pad._measure.video_bench import compare_stream
