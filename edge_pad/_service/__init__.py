"""Cameras, their sensors, and the models that they share."""

from edge_pad._service.camera import Camera
from edge_pad._service.field_of_view import FieldOfView
from edge_pad._service.model_queue import ModelQueue
from edge_pad._service.models import ModelFile, ModelSlot, Opener, cores
from edge_pad._service.question import follower_for
from edge_pad._service.sensor import Sensor
from edge_pad._service.service import Service
