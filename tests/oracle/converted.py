"""Converts pretrained PyTorch models to packages with coremltools, and keeps them in a folder."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import torch
from coremltools.optimize import coreml as compression

from oracle import pretrained
from oracle.command import save_arrays

OUTPUT = "y"
SOURCES = {
    "resnet18": pretrained.resnet18,
    "minilm": pretrained.minilm,
    "whisper-encoder": pretrained.whisper_encoder,
}
_LARGEST_DENSE_WEIGHT = 100_000


@dataclass(frozen=True)
class Converted:
    folder: Path

    @property
    def package(self) -> Path:
        return self.folder / "model.mlpackage"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs.npz"

    @property
    def expected(self) -> Path:
        """What PyTorch computes in fp32. It is written last, so it marks a whole conversion."""
        return self.folder / "expected.npz"


def _round_to_16_levels(module: Any) -> None:
    """A uniform palette, which needs no clustering, then holds the weights that PyTorch has."""
    for weight in module.parameters():
        if weight.numel() > _LARGEST_DENSE_WEIGHT:
            step = 3 * weight.std() / 8
            weight.copy_((weight / step).round().clamp(-8, 7) * step)


def to_core_ml(source: pretrained.Source, **options: Any) -> Any:
    """The `MLModel` for ios18, whose result is `OUTPUT`. The options go to `ct.convert`."""
    with torch.no_grad():
        program = torch.export.export(source.module, source.tensors).run_decompositions({})
    return ct.convert(
        program,
        inputs=[
            ct.TensorType(name=port, shape=array.shape, dtype=array.dtype.type)
            for port, array in source.inputs.items()
        ],
        outputs=[ct.TensorType(name=OUTPUT, dtype=np.float32)],
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
        **options,
    )


def convert(name: str, cache: Path, *, palettised: bool = False) -> Converted:
    """The package for `SOURCES[name]`, in fp16 or with 4-bit palettes."""
    converted = Converted(cache / (f"{name}-4bit" if palettised else name))
    if converted.expected.is_file():
        return converted
    source = SOURCES[name]()
    with torch.no_grad():
        if palettised:
            _round_to_16_levels(source.module)
        expected = source.module(*source.tensors).numpy()
    model = to_core_ml(source)
    if palettised:
        config = compression.OpPalettizerConfig(
            "uniform", nbits=4, weight_threshold=_LARGEST_DENSE_WEIGHT
        )
        model = compression.palettize_weights(model, compression.OptimizationConfig(config))

    shutil.rmtree(converted.folder, ignore_errors=True)
    converted.folder.mkdir(parents=True)
    model.save(str(converted.package))
    save_arrays(converted.inputs, source.inputs)
    save_arrays(converted.expected, {OUTPUT: expected})
    return converted
