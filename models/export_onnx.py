"""A pretrained model from Hugging Face, with a new last layer fitted on class folders, exported as ONNX.

It needs torch, timm, transformers and onnx, and nothing of edge-pad. The models take pictures squashed to 224 pixels.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

_SIDE = 224
_IN_TIMM = {"resnet18": "resnet18.a1_in1k", "convnext": "convnext_atto.d2_in1k"}


class _Logits(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        return self.model(pictures).logits


def _pretrained(name: str) -> tuple[torch.nn.Module, torch.nn.Module, str]:
    """The model, and the module that holds its last layer with that layer's name."""
    if name in _IN_TIMM:
        import timm

        model = timm.create_model(_IN_TIMM[name], pretrained=True)
        holder, _, last = model.pretrained_cfg["classifier"].rpartition(".")
        return model.eval(), model.get_submodule(holder), last
    from transformers import ViTForImageClassification

    model = ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return _Logits(model).eval(), model, "classifier"


def _tensor(path: Path, name: str) -> torch.Tensor:
    pixels = np.asarray(Image.open(path).convert("RGB").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)) / 255
    mean, std = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)) if name in _IN_TIMM else (0.5, 0.5)
    return torch.tensor((pixels - mean) / std, dtype=torch.float32).permute(2, 0, 1)[None]


def _logistic_regression(features: torch.Tensor, classes: torch.Tensor) -> torch.nn.Linear:
    layer = torch.nn.Linear(features.shape[1], int(classes.max()) + 1)
    optimiser = torch.optim.LBFGS(layer.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = torch.nn.functional.cross_entropy(layer(features), classes) + layer.weight.square().sum() / len(classes)
        value.backward()
        return value

    optimiser.step(loss)
    return layer


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m models.export_onnx", description=__doc__)
    parser.add_argument("model", choices=[*_IN_TIMM, "vit"])
    parser.add_argument("--data", type=Path, required=True, help="a folder for each class")
    parser.add_argument("--samples", type=int, help="fit on a random part of them")
    parser.add_argument("--out", type=Path, required=True, help="the .onnx file")
    args = parser.parse_args()
    torch.manual_seed(0)
    paths = sorted(args.data.glob("*/*.jpg"))
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))[: args.samples]]
    names = sorted({path.parent.name for path in paths})
    model, holder, last = _pretrained(args.model)
    setattr(holder, last, torch.nn.Identity())
    with torch.no_grad():
        features = torch.cat([model(_tensor(path, args.model)) for path in paths])
    classes = torch.tensor([names.index(path.parent.name) for path in paths])
    setattr(holder, last, _logistic_regression(features, classes))
    example, batch = (_tensor(paths[0], args.model),), {"pictures": {0: "batch"}}
    torch.onnx.export(model, example, args.out, input_names=["pictures"], dynamic_axes=batch, dynamo=False)


if __name__ == "__main__":
    main()
