"""Converts pretrained PyTorch models to packages with coremltools, and keeps them in a folder."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
import timm
import torch
from coremltools.optimize import coreml as compression
from transformers import AutoModel, WhisperModel

from oracle.command import save_arrays
from oracle.mil import Array

OUTPUT = "y"
_LARGEST_DENSE_WEIGHT = 100_000


@dataclass(frozen=True)
class Source:
    module: Any
    # In the order in which `module` takes them.
    inputs: dict[str, Array]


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


def _hidden_states(model: Any, call: Callable[..., Any]) -> Any:
    """A module that returns one tensor, as converting needs."""
    methods = {"forward": lambda _, *inputs: call(*inputs).last_hidden_state}
    module = type("HiddenStates", (torch.nn.Module,), methods)()
    module.model = model
    return module


def _noise(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def _resnet() -> Source:
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)
    return Source(model, {"image": _noise(1, 3, 224, 224)})


def _minilm() -> Source:
    model = AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", attn_implementation="eager"
    )
    length, padding = 64, 16
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, length), dtype=np.int32)
    mask = np.ones_like(tokens)
    tokens[:, -padding:] = mask[:, -padding:] = 0

    def call(ids: Any, kept: Any) -> Any:
        # transformers takes a mask of rank 4 as it is, and adds it to the scores.
        scores = (1.0 - kept[:, None, None, :].float()) * -1e4
        return model(input_ids=ids, attention_mask=scores)

    return Source(_hidden_states(model, call), {"tokens": tokens, "mask": mask})


def _whisper() -> Source:
    encoder = WhisperModel.from_pretrained("openai/whisper-tiny", dtype=torch.float32).encoder
    return Source(_hidden_states(encoder, encoder), {"mel": _noise(1, 80, 3000) / 2})


SOURCES = {"resnet18": _resnet, "minilm": _minilm, "whisper-encoder": _whisper}


def _round_to_16_levels(module: Any) -> None:
    """A uniform palette, which needs no clustering, then holds the weights that PyTorch has."""
    for weight in module.parameters():
        if weight.numel() > _LARGEST_DENSE_WEIGHT:
            step = 3 * weight.std() / 8
            weight.copy_((weight / step).round().clamp(-8, 7) * step)


def convert(name: str, cache: Path, *, palettised: bool = False) -> Converted:
    """The package for `SOURCES[name]`, in fp16 or with 4-bit palettes."""
    converted = Converted(cache / (f"{name}-4bit" if palettised else name))
    if converted.expected.is_file():
        return converted
    source = SOURCES[name]()
    module = source.module.eval()
    tensors = tuple(torch.from_numpy(array) for array in source.inputs.values())
    with torch.no_grad():
        if palettised:
            _round_to_16_levels(module)
        expected = module(*tensors).numpy()
        program = torch.export.export(module, tensors).run_decompositions({})
    model = ct.convert(
        program,
        inputs=[
            ct.TensorType(name=port, shape=array.shape, dtype=array.dtype.type)
            for port, array in source.inputs.items()
        ],
        outputs=[ct.TensorType(name=OUTPUT, dtype=np.float32)],
        minimum_deployment_target=ct.target.iOS18,
        skip_model_load=True,
    )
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
