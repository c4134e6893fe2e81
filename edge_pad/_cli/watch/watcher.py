"""What happens for each frame, and for each outage."""

import time
from argparse import Namespace
from functools import partial

import msgspec

from edge_pad._base import log
from edge_pad._cli.printing import show
from edge_pad._cli.watch.home_assistant import Device
from edge_pad._cli.watch.lines import event_text, frame_row, frame_text
from edge_pad._cli.watch.snapshots import Snapshots
from edge_pad._cli.watch.speed_up import SpeedUp
from edge_pad._cli.watch.state import StateFile
from edge_pad._service import Debouncer, Event, SceneAlarm
from edge_pad._sources import Frame, Outage, Source
from edge_pad._stream import FrameStream
from edge_pad._tasks import Prediction

_DIAGNOSE_EVERY = 30.0  # seconds
_SAVE_EVERY = 300.0


class Watcher:
    def __init__(self, args: Namespace, source: Source, shortcuts: FrameStream, device: Device | None) -> None:
        self._args, self._source, self._shortcuts, self._device = args, source, shortcuts, device
        self._snapshots = Snapshots(args.snapshots) if args.snapshots else None
        self._state_file = StateFile(args.state, shortcuts) if args.state else None
        self._debouncer, self._alarm = Debouncer(args.hold, args.min_confidence), SceneAlarm()
        has_events = not args.every_frame or args.snapshots or device
        self._checks_changes = has_events and args.hold > 0 and not args.forgive_ties
        self._speed_up = SpeedUp()
        self._first_size: tuple[int, int] | None = None
        self._available = self._lost = False
        self._diagnose_at, self._save_at = 0.0, time.monotonic() + _SAVE_EVERY

    def see(self, frame: Frame) -> None:
        frame = self._cropped(frame)
        said = self._answer(frame)
        if not self._available:
            self._become_available(frame)
        if self._args.every_frame:
            show(self._args, frame_row(frame, said), frame_text)
        if event := self._debouncer.see(frame.time, frame.number, said.label, said.confidence):
            self._announce(event, frame)
        if self._alarm.see(frame.time, said.unknown):
            log.warning("Nearly every frame is unlike the model's samples. Was the camera moved? Answers go on.")
        self._do_chores()

    def lose(self, outage: Outage) -> None:
        log.warning(f"{self._source.name} is unavailable: {outage.reason}. Reconnecting.")
        self._available, self._lost = False, True
        self._shortcuts.forget()
        self._debouncer.interrupt()
        if self._device:
            self._device.set_available(False)

    def finish(self) -> None:
        report = self._shortcuts.report()
        if not report.frames:
            return
        self._diagnose()
        if self._state_file:
            self._state_file.save()
        log.info(str(report))

    def _cropped(self, frame: Frame) -> Frame:
        region = self._args.region
        if region is None:
            return frame
        if self._first_size is None:
            region.require_inside(frame.picture.size)
            self._first_size = frame.picture.size
        return frame.within(region.scaled(self._first_size, frame.picture.size))

    def _answer(self, frame: Frame) -> Prediction:
        began = time.perf_counter()
        said = self._shortcuts.answer(frame, self._oldest_to_reuse(frame))
        self._speed_up.count(said, time.perf_counter() - began)
        return said

    def _oldest_to_reuse(self, frame: Frame) -> float:
        """The budget counts frames, but an event hangs on the few around a change. So those get more care."""
        if self._checks_changes and self._debouncer.is_deciding(frame.time):
            return 0.0
        return self._args.max_age

    def _become_available(self, frame: Frame) -> None:
        if self._source.live:
            width, height = frame.picture.size
            log.info(f"{self._source.name} is {'back' if self._lost else 'connected'}, at {width}x{height}.")
        self._available = True
        if self._device:
            self._device.set_available(True)

    def _announce(self, event: Event, frame: Frame) -> None:
        if self._device:
            self._device.announce(event, event.confidence >= self._args.min_confidence)
        if not self._args.every_frame:
            show(self._args, msgspec.structs.asdict(event), partial(event_text, live=self._source.live))
        if self._snapshots:
            self._snapshots.save(frame, event.label)

    def _do_chores(self) -> None:
        now = time.monotonic()
        if now >= self._diagnose_at:
            self._diagnose_at = now + _DIAGNOSE_EVERY
            self._diagnose()
        if self._state_file and now >= self._save_at:
            self._save_at = now + _SAVE_EVERY
            self._state_file.save()

    def _diagnose(self) -> None:
        if self._device:
            self._device.diagnose(self._speed_up.take(), self._shortcuts.report().changed)
