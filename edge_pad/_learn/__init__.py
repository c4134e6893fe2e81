"""Learning on the device: the variational learner, and teaching a bundle."""

from edge_pad._learn.guard import Guard
from edge_pad._learn.learner import QUERY_RULES, Learner
from edge_pad._learn.lessons import Sighting
from edge_pad._learn.names import Names
from edge_pad._learn.prior import UNFAMILIAR
from edge_pad._learn.space import ROOT_FLOOR
from edge_pad._learn.teacher import Teacher
from edge_pad._learn.variational import BIAS, SHARPNESS
from edge_pad._learn.variety import Candidate, choose_varied

__all__ = [
    "BIAS",
    "QUERY_RULES",
    "ROOT_FLOOR",
    "SHARPNESS",
    "UNFAMILIAR",
    "Candidate",
    "Guard",
    "Learner",
    "Names",
    "Sighting",
    "Teacher",
    "choose_varied",
]
