"""Streams: shortcuts past the whole model, held to a budget by random audits."""

from edge_pad._stream.answerer import Answerer, Approximation
from edge_pad._stream.frame_stream import FrameStream
from edge_pad._stream.pace import Pace
from edge_pad._stream.packet_gate import PacketGate
from edge_pad._stream.report import StreamReport
from edge_pad._stream.shortcut import Look, Offer, Shortcut, is_whole
from edge_pad._stream.shortcuts import tiled_shortcuts, usual_shortcuts
from edge_pad._stream.stream import Stream
from edge_pad._stream.tiled import TiledAnswerer
from edge_pad._stream.tiling import shrinking, tiles_for
