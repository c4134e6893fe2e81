"""Cameras, their sensors, and the models that they share."""

from edge_pad._service.alone import Watch
from edge_pad._service.camera import Camera
from edge_pad._service.models import ModelFile, Opener
from edge_pad._service.placement import Placement, stream_for
from edge_pad._service.sensor import Sensor
from edge_pad._service.service import Service
