"""What `eval` and `bench` share: their flags, and whether their data is separate samples or a video to play."""

import os

from edge_pad._base import EdgePadError
from edge_pad._cli.flags import DATA_HELP, MODEL_FILE_FLAGS, Add, Arguments, check_flags, load_flags, load_options
from edge_pad._cli.watch import add_setting_flags
from edge_pad._config import SensorSettings, settings_from
from edge_pad._model import Model
from edge_pad._opening import load
from edge_pad._sources import Recording, is_timed_folder, is_video, open_recording

_QUESTION_FLAGS = ("classes", "count", "threshold", "zone", "min_confidence", "forgive_ties")
_WATCH_FLAGS = (*_QUESTION_FLAGS, "moving", "line", "region", "tiles", "hold", "max_age", "seed")


def model_flags(add: Add, more: tuple[str, ...] = ("classes",)) -> None:
    add("bundle", metavar="BUNDLE_OR_MODEL", help="a .pad file, or a model, which is converted first")
    add_setting_flags(add, (*MODEL_FILE_FLAGS, *more))


def measuring_flags(add: Add) -> None:
    model_flags(add, _WATCH_FLAGS)
    add("--data", required=True, help=f"{DATA_HELP}. A video is played as a stream")
    load_flags(add)


def video_settings(args: Arguments) -> SensorSettings:
    given = {key: getattr(args, key) for key in (*_WATCH_FLAGS, "budget")}
    return settings_from(SensorSettings, {**given, "model": args.bundle, "seed": args.seed or 0})


def _stills_are_samples(args: Arguments, model: Model) -> bool:
    with os.scandir(args.data) as entries:
        labelled = any(entry.is_dir() or entry.name.lower().endswith((".csv", ".tsv")) for entry in entries)
    return labelled or bool(model.exits) or "foreign" in args.given


def open_inputs(args: Arguments) -> tuple[Model, Recording | None]:
    """The model, and the data if it is to be played in order. Timed stills are, unless they can serve as samples."""
    model = load(args.bundle, **(options := load_options(args)))
    flags = [f"--{key.replace('_', '-')}" for key in (*_WATCH_FLAGS, "report") if key in args.given - options.keys()]
    if is_video(args.data) or (is_timed_folder(args.data) and (flags or not _stills_are_samples(args, model))):
        if "foreign" in args.given:
            raise EdgePadError("--foreign goes with separate samples, not with a video. Give a folder as --data.")
        return model, open_recording(args.data)
    if flags:
        raise EdgePadError(f"{flags[0]} is for a video or timed stills, and {args.data} is neither. Leave it out.")
    check_flags(args, model)
    return model, None
