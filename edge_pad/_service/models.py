"""The models in use: each is loaded once, however many sensors use it, and again when its file is rewritten."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable

from msgspec import Struct, structs

from edge_pad._base import file_stamp, log
from edge_pad._config import SensorSettings
from edge_pad._format import is_bundle
from edge_pad._model import Model, model_of
from edge_pad._service.model_queue import ModelQueue
from edge_pad._sinks import reason_for


class ModelFile(Struct, frozen=True, kw_only=True):
    """Those of a sensor's settings that go into opening its model."""

    model: str
    classes: tuple[str, ...] = ()
    family: str | None = None
    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    labels: str | None = None
    threads: int = 1
    delegate: str | None = None
    provider: str = "cpu"

    @classmethod
    def of(cls, settings: SensorSettings) -> "ModelFile":
        return cls(**{key: getattr(settings, key) for key in cls.__struct_fields__})

    def watching(self, classes: Iterable[str]) -> "ModelFile":
        return structs.replace(self, classes=tuple(classes))


Opener = Callable[[ModelFile], Model]


class ModelSlot:
    """Where sensors find the newest model that could be opened from a file."""

    def __init__(self, queue: ModelQueue | None = None) -> None:
        self.queue = queue
        self.error: str | None = None  # of the last attempt
        self.tried: object = None  # what that attempt was made on

    @property
    def model(self) -> Model | None:
        return self.queue.model if self.queue else None


class Models:
    def __init__(self, opener: Opener) -> None:
        self._opener, self.loads = opener, 0
        self._slots: weakref.WeakValueDictionary[ModelFile, ModelSlot] = weakref.WeakValueDictionary()
        self._open: weakref.WeakValueDictionary[object, Model] = weakref.WeakValueDictionary()
        self._queues: weakref.WeakValueDictionary[Model, ModelQueue] = weakref.WeakValueDictionary()
        self._listing, self._loading = threading.Lock(), threading.RLock()

    def slot(self, file: ModelFile) -> ModelSlot:
        """It is filled by `refresh`, for as long as someone keeps it."""
        with self._listing:
            return self._slots.setdefault(file, ModelSlot())

    def filled_slot(self, file: ModelFile) -> ModelSlot:
        """For a caller that would rather wait, and be refused."""
        with self._loading:
            slot, attempt = self.slot(file), (file_stamp(file.model), file)
            slot.queue, slot.tried = self._queue(file), attempt
            return slot

    def get(self, file: ModelFile) -> Model:
        """The model as its file is at present."""
        with self._loading:
            key = (file_stamp(file.model), file.watching(() if is_bundle(file.model) else file.classes))
            model = self._open.get(key) or self._opener(key[1])
            self.loads += key not in self._open
            self._open[key] = model
            return model

    def refresh(self) -> None:
        """Open each file that is new or has changed. One that fails leaves its old model running."""
        with self._listing:
            slots = dict(self._slots)
        with self._loading:
            for file, slot in slots.items():
                shared = _for_all(file, slots)
                attempt = (file_stamp(file.model), shared)
                if attempt != slot.tried:
                    slot.tried = attempt
                    self._fill(slot, file, shared)

    def resize_queues(self) -> None:
        with self._loading:
            for queue in list(self._queues.values()):
                workers = queue.workers
                queue.resize()
                self.loads += queue.workers != workers

    def _queue(self, file: ModelFile) -> ModelQueue:
        """An accelerator does one run at a time, so more workers would only take memory. A function has no copies."""
        model = self.get(file)
        most = cores() if model.engine and file.delegate is None and file.provider == "cpu" else 1
        queue = ModelQueue(model, lambda: model_of(model.bundle, threads=file.threads), most // file.threads)
        return self._queues.setdefault(model, queue)

    def _fill(self, slot: ModelSlot, own: ModelFile, shared: ModelFile) -> None:
        for file in dict.fromkeys((shared, own)):  # another sensor's misspelt class must not stop this one
            try:
                queue = self._queue(file)
            except Exception as error:
                failure = reason_for(error)
                continue
            if slot.queue not in (None, queue):
                log.info(f"Took up the changed {own.model}.")
            slot.queue, slot.error = queue, None
            return
        slot.error = failure
        outcome = "has changed, but the earlier model goes on" if slot.model else "is tried again when it changes"
        log.warning(f"{own.model} {outcome}. {failure}")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _for_all(file: ModelFile, files: Iterable[ModelFile]) -> ModelFile:
    """With the classes of every sensor that uses the file in the same way, so that one conversion serves them all."""
    if not file.classes:
        return file
    alike = [other for other in files if other.watching(()) == file.watching(())]
    return file.watching(dict.fromkeys(name for other in alike for name in other.classes))
