"""Measuring and describing a model: eval, bench, tune and inspect."""

from edge_pad._measure.bench import bench_inputs, compare, compare_stream, draw, first_answer
from edge_pad._measure.describe import describe
from edge_pad._measure.evaluate import WHOLE, accuracy_at, evaluate, evaluate_objects, observe, per_class
from edge_pad._measure.timing import Contender, hardware, interleave, milliseconds, ready_tensors
from edge_pad._measure.tune import tune
from edge_pad._measure.video import LATE, Playback, Timeline, compare_events, evaluate_stream
