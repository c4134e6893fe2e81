"""Rules, which turn a stream's answers into events."""

from edge_pad._rules.ballot import TICK
from edge_pad._rules.follower import Follower
from edge_pad._rules.rule import Finding, Reason, Report, Rule, Shot
from edge_pad._rules.vote import Change, NearMiss, Vote
