"""Rules, which turn a stream's answers into events."""

from edge_pad._rules.ballot import TICK
from edge_pad._rules.follower import Follower, Points
from edge_pad._rules.line import Crossing, Direction, Totals
from edge_pad._rules.rule import Finding, Reason, Report, Rule, Shot
from edge_pad._rules.tracks import TrackFollower, Tracks
from edge_pad._rules.vote import Change, NearMiss, Vote
