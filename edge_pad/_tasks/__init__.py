"""What an answer is, for each kind of model."""

from edge_pad._tasks.boxes import Candidates, around, suppressed
from edge_pad._tasks.classify import ClassTask
from edge_pad._tasks.detect import NEAR_MISS_BAND, USUAL_THRESHOLD, ObjectTask, class_positions, lowest_score
from edge_pad._tasks.detections import Box, DetectedObject, Detections, detections_from
from edge_pad._tasks.drawing import draw_objects
from edge_pad._tasks.motion import MotionTask, has_shifted, size_of
from edge_pad._tasks.prediction import Prediction, among_labels, without_output
from edge_pad._tasks.task import UNKNOWN, Answer, Question, Reading, Task
