"""Planning from the fitting samples: costs, the search for exits, and the path of thresholds."""

from edge_pad_converter._plan.planner import DraftPlan
from edge_pad_converter._plan.search import Proposal, search
