"""What a user may set, and the settings file of `serve`."""

from edge_pad._config.config_file import ConfigFile
from edge_pad._config.draft import Draft
from edge_pad._config.hours import is_between
from edge_pad._config.settings import (
    CameraSettings,
    SensorSettings,
    Settings,
    checked_value,
    description,
    settings_from,
)
from edge_pad._config.validation import MODELS, located_sensor, require_name
