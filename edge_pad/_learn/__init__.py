"""Learning on the device: the variational learner, and teaching a bundle."""

from edge_pad._learn.learner import QUERY_RULES, Learner
from edge_pad._learn.teacher import Teacher, without_teaching

__all__ = ["QUERY_RULES", "Learner", "Teacher", "without_teaching"]
