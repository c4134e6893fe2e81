"""Running a network: feeding its stages, pooling, scores, novelty and the cascade."""

from edge_pad._engine import novelty, scores
from edge_pad._engine.cascade import Cascade, ExitRule, Route, Visit, follow, not_finite, stages_for, starts_track
from edge_pad._engine.feed import bind_input
from edge_pad._engine.heads import UNSEEN_CLASS_DEFICIT, FinalHead, Head, as_logits, bind_output
from edge_pad._engine.litert import EDGE_TPU_OP, backend, edge_tpu_delegate, open_interpreter
from edge_pad._engine.novelty import SPOT_HANDICAP, alarm_at, spot_positions, squared_distance, unit_length
from edge_pad._engine.onnx_runtime import PORTS_KEY
from edge_pad._engine.paper import all_agree, kl_and_z, novelty_by_rule, novelty_signals, rule_accuracies
from edge_pad._engine.pooling import as_grid, averaging, bind_pooling, cell_width, feature_count, window_for
from edge_pad._engine.port import Port
from edge_pad._engine.providers import PROVIDER_NAMES, accelerator, onnx_library, open_session, session_options
from edge_pad._engine.runner import Function, Runner, engine_name, open_function, open_runner, plain_interpreter
from edge_pad._engine.scores import Score, affine, gaps, score_named
