"""Finding code in a model file before any library loads it. tf-keras would run a Lambda layer's without asking."""

import json
import re
from typing import Any

from edge_pad._base import EdgePadError
from edge_pad_converter._model_files.keras_configs import APPLICATION_LAYERS, dicts_in

_CODE_CLASSES = {"Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer"}
_KERAS_MODULE = re.compile(
    r"(tf_|tensorflow\.(python\.)?)?keras(\.src)?"
    r"(\.(layers|models|engine|initializers|regularizers|constraints|activations|ops|mixed_precision|dtype_policies"
    r"|legacy\.layers|backend\.common)(\.\w+)*)?"
)
_APPLICATION = re.compile(r"(tf_)?keras(\.src)?\.applications\.\w+")
_ARITHMETIC = re.compile(
    r"(compat\.v[12]\.)?((math|nn|linalg|image|signal|__operators__)\.\w+|cast|concat|reshape|transpose|expand_dims"
    r"|squeeze|stack|unstack|split|shape|pad|tile|gather|where|identity|clip_by_value|convert_to_tensor|einsum)"
)
_OPS_WITH_EFFECTS = re.compile(r"PyFunc|^(WriteFile|ReadFile|MatchingFiles|PrintV2|Save|SaveSlices|Debug\w+)$|Dataset")


def _refuse(what: str) -> EdgePadError:
    return EdgePadError(
        f"The model file holds {what}, which could run code on this machine. If you trust the file, pass --allow-code "
        "(allow_code=True). Otherwise replace that part with standard layers, such as Rescaling."
    )


def _is_stock(kind: str, module: object, config: object) -> bool:
    """keras.applications has a few layers of its own, and each family's preprocess_input."""
    is_known = kind in APPLICATION_LAYERS or (kind, config) == ("function", "preprocess_input")
    return is_known and _APPLICATION.fullmatch(str(module)) is not None


def _only_preprocesses(config: Any) -> bool:
    """Lambda(preprocess_input) holds a name, and no code."""
    function = config.get("function") if isinstance(config, dict) else None
    if not isinstance(function, dict) or "function_type" in config:
        return False
    kind, module, name = (function.get(key) for key in ("class_name", "module", "config"))
    return kind == "function" and _is_stock(kind, module, name)


def check_config(text: str | bytes) -> None:
    """`text` is a Keras model's architecture, as JSON."""
    try:
        description = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise EdgePadError(f"The model's description cannot be read ({error}). Save the model again.") from error
    for item in dicts_in(description, skipped_keys=("compile_config", "training_config")):
        kind, module, config = str(item.get("class_name")), item.get("module"), item.get("config")
        kind = re.split("[>.]", kind)[-1]
        is_code = kind in _CODE_CLASSES and not (kind == "Lambda" and _only_preprocesses(config))
        if is_code or "function_type" in item:
            raise _refuse("a Lambda layer" if "ambda" in kind or "function_type" in item else f"a {kind}")
        # Keras 3 files a named activation under "builtins", but looks it up among its own functions.
        is_keras = _KERAS_MODULE.fullmatch(str(module)) or _is_stock(kind, module, config)
        if module and not is_keras and (module, kind) != ("builtins", "function"):
            raise _refuse(f"an object from the module {module!r}")
        if kind == "function" and not re.fullmatch(r"\w+", str(config)):
            raise _refuse(f"the function {config!r}")
        if kind in ("TFOpLambda", "SlicingOpLambda") and isinstance(config, dict):
            if not _ARITHMETIC.fullmatch(str(config.get("function"))):
                raise _refuse(f"a call of tf.{config.get('function')}")
        elif kind == "TensorFlowOpLayer" and isinstance(config, dict):
            check_ops({str(dict(config.get("node_def") or {}).get("op"))})


def check_ops(ops: set[str]) -> None:
    """`ops` are the TensorFlow ops in a SavedModel."""
    for op in sorted(ops):
        if _OPS_WITH_EFFECTS.search(op):
            raise _refuse(f"the op {op}")
