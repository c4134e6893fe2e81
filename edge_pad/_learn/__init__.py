"""Learning on the device: the variational learner, and teaching a model."""

from edge_pad._learn import layout
from edge_pad._learn.check import Check, check_lessons, check_sentences
from edge_pad._learn.guard import Guard, fit_guard
from edge_pad._learn.head import PULL, PULL_FROM, TURN_SLOPE, TURNED, Basis, TaughtHead
from edge_pad._learn.head_tables import EarlierHead, head_tables, read_head
from edge_pad._learn.learner import QUERY_RULES, Learner
from edge_pad._learn.lessons import Lesson, Sighting
from edge_pad._learn.names import Names
from edge_pad._learn.space import ROOT_FLOOR, UNFAMILIAR, TableSpace, pictures_of_nothing
from edge_pad._learn.variational import BIAS, SHARPNESS
from edge_pad._learn.variety import Unlabelled, choose_varied
