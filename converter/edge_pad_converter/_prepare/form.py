"""How a picture is made to fit the model: as the flags say, or else as its export does."""

from dataclasses import replace

from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._format import Filter, Input
from edge_pad_converter._graph import Classifier, analyse
from edge_pad_converter._model_files import ModelFile
from edge_pad_converter._prepare.options import Options

_OTHER_TASKS = ("detect", "segment", "pose", "obb")


def _picture_shape(shape: tuple[int, ...]) -> Input | None:
    if len(shape) == 2 or shape[2:] in ((1,), (3,)):
        return Input(shape)
    if len(shape) == 3 and shape[0] in (1, 3):
        return Input((*shape[1:], shape[0]), channels_first=True)
    return None


def open_classifier(file: ModelFile, features_only: bool = False) -> tuple[ModelFile, Classifier]:
    """The file comes back with one output, and without what a file for another model of its folder states."""
    task, size, stated = file.stated.task, file.stated.size, file.stated
    if task and task.is_sure and task.value in _OTHER_TASKS:
        raise EdgePadError(f"The model's task is {task.value!r}, going by {task.origin}. Give a classifier.")
    model = analyse(file.content, features_only)
    form = _picture_shape(model.shape)
    if size and not size.is_sure and (form is None or form.shape[:2] != size.value):
        log.warning(f"{size.origin} is not used: it is for pictures of another size, and so for another model.")
        stated = stated.without(size.origin)
    return replace(file, content=model.graph.content, stated=stated), model


def picture_form(file: ModelFile, model: Classifier, options: Options, usual_filter: Filter) -> Input | None:
    """For 8-bit pictures, if the model's input could be one."""
    form, stated = _picture_shape(model.shape), file.stated
    if form is None:
        return None
    own_resize = stated.resize.value if stated.resize else "squash"
    keeps_own = options.resize in (None, own_resize)
    return structs.replace(
        form,
        resize=options.resize or own_resize,
        crop_share=stated.crop_share.value if stated.crop_share and keeps_own else 1.0,
        filter=options.filter or (stated.filter.value if stated.filter else usual_filter),
    )


def form_origins(file: ModelFile, model: Classifier, spec: Input) -> dict[str, str]:
    """Where the output, the size and the resizing came from, as far as the model left them open."""
    origins = {f"output {model.output_name!r}": f"the model's {model.other_outputs + 1}"} if model.other_outputs else {}
    if spec.resize is None:
        return origins
    if file.stated.size and file.stated.size.value == spec.shape[:2]:
        origins["size"] = file.stated.size.origin
    for what, flag, stated, used in (
        ("resizing", "--resize", file.stated.resize, spec.resize),
        ("filter", "--filter", file.stated.filter, spec.filter),
    ):
        if stated:
            overruled = f"{flag}, in place of {stated.value} from {stated.origin}"
            origins[what] = stated.origin if used == stated.value else overruled
    return origins
