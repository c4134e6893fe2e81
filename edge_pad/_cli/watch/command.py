"""Setting `watch` up, running it, and taking it down."""

import contextlib
import os
import tempfile
from argparse import Namespace
from pathlib import Path

from edge_pad._base import EdgePadError, log
from edge_pad._cli.flags import require_litert
from edge_pad._cli.watch.home_assistant import Device
from edge_pad._cli.watch.pace import paced
from edge_pad._cli.watch.watcher import Watcher
from edge_pad._format import is_bundle
from edge_pad._model import Model, load
from edge_pad._sources import Outage, Source
from edge_pad._tasks import Question

_EVENT_FPS = 10.0  # a camera's events need no more, and each look costs a wake-up


def run(args: Namespace) -> None:
    with contextlib.suppress(KeyboardInterrupt):  # Ctrl-C and SIGTERM are how a service ends well
        _watch(args)


def _watch(args: Namespace) -> None:
    if args.name and not args.mqtt:
        log.warning("--name has no effect without --mqtt.")
    source, model = Source(args.source), _open_model(args)
    spec = model.input
    if spec.resize is None:
        raise EdgePadError(f"This model takes arrays of shape {spec.shape}, not video.")
    stream = model.frame_stream(Question(forgive_ties=args.forgive_ties), args.budget, seed=args.seed)
    device = Device(args.mqtt, args.name or Path(args.model).stem, model.labels) if args.mqtt else None
    watcher = Watcher(args, source, stream, device)
    usual_fps = _EVENT_FPS if source.live and not args.every_frame else None
    frames = paced(source, args.max_fps or usual_fps, args.max_cpu)
    # The source is closed last, because a stalled one takes seconds over it.
    with contextlib.closing(frames), device or contextlib.nullcontext():
        try:
            for frame in frames:
                if isinstance(frame, Outage):
                    watcher.lose(frame)
                else:
                    watcher.see(frame)
        finally:
            watcher.finish()


def _open_model(args: Namespace) -> Model:
    options = {"threads": args.threads, "delegate": args.delegate, "provider": args.provider}
    if is_bundle(args.model):
        if args.mean or args.std or args.labels:
            raise EdgePadError("--mean, --std and --labels are for a model. A bundle has its own: convert it again.")
        return load(args.model, **options)
    require_litert()
    from edge_pad_converter import convert

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.pad")
        convert(args.model, None, path, mean=args.mean, std=args.std, labels=args.labels)
        return load(path, **options)
