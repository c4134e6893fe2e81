"""The service's case of one camera with one sensor, as `watch` runs it: a mistake is raised, and a file has an end."""

import contextlib
from collections.abc import Generator

from edge_pad._base import EdgePadError, log
from edge_pad._config import Settings
from edge_pad._model import Model
from edge_pad._service.camera import Camera
from edge_pad._service.models import ModelFile, ModelSlot, Opener
from edge_pad._service.sensor import Sensor
from edge_pad._service.service import Service
from edge_pad._sinks import Answered, HomeAssistant, Notice, Outlet, checked_folder


class Watch:
    """`settings` has one camera, with one sensor. A `model` that is loaded already stands in for the sensor's file."""

    def __init__(
        self, settings: Settings, opener: Opener, model: Model | None = None, every_frame: bool = False
    ) -> None:
        self._settings, self._opener, self._model, self._every_frame = settings, opener, model, every_frame
        self._camera: Camera | None = None

    @property
    def live(self) -> bool:
        return bool(self._camera and self._camera.source and self._camera.source.live)

    def __iter__(self) -> Generator[Notice | Answered, None, None]:
        """The events, and with `every_frame` the answers. The frames go on, however long the caller takes over one."""
        with Service(self._opener, alone=True, every_frame=self._every_frame) as service:
            outlet = Outlet(pictures=False)
            service.outlets = [*service.outlets, outlet]
            self._camera = camera = self._set_up(service)
            camera.start(when_over=outlet.close)
            with contextlib.ExitStack() as ending:
                ending.callback(self._report, camera)
                ending.callback(service.close)
                for message in outlet:
                    if isinstance(message, Answered) or (isinstance(message, Notice) and not message.reason):
                        yield message
            if camera.failure:
                raise camera.failure

    def _set_up(self, service: Service) -> Camera:
        settings = self._settings
        [(name, camera_settings)] = settings.cameras.items()
        [own] = camera_settings.sensors.values()
        service.cameras = {name: (camera := Camera(name, camera_settings, service.shared))}
        service.shared.allowance.share = settings.max_cpu
        camera.open()
        if own.snapshots:
            checked_folder(own.snapshots)
        slot = ModelSlot(self._model) if self._model else service.models.filled_slot(ModelFile.of(own))
        sensor = Sensor(name, "", own, slot, careful=bool(not self._every_frame or own.snapshots or settings.mqtt))
        sensor.start()
        camera.set_sensors([sensor])
        if settings.mqtt:
            service.add(HomeAssistant.for_watch(settings.mqtt, name, lambda text: camera.stop(EdgePadError(text))))
        camera.tell()
        return camera

    @staticmethod
    def _report(camera: Camera) -> None:
        report = camera.sensors[""].report()
        if report and report.frames:
            log.info(str(report))
