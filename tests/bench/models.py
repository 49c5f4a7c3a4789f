"""Makes the fp32 models of the rows, as text and a weight file, and keeps them in the cache.

A model appears whole or not at all. Delete its folder after changing how it is made.
"""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import coremltools as ct
from coremltools.converters.mil.backend.mil import load as proto_writer

from bench.settings import Settings
from oracle import pretrained
from oracle.command import save_arrays
from oracle.converted import to_core_ml
from oracle.mil import Array

# An `MLModel`, and inputs for it.
_Made = tuple[Any, Mapping[str, Array]]


@dataclass(frozen=True)
class Model:
    folder: Path

    @property
    def text(self) -> Path:
        return self.folder / "model.mil"

    @property
    def weights(self) -> Path:
        return self.folder / "weights/weight.bin"

    @property
    def inputs(self) -> Path:
        return self.folder / "inputs.npz"

    @property
    def package(self) -> Path:
        """What `text` was printed from. It shares the file `weights`."""
        return self.folder / "model.mlpackage"


def optimised(name: str, source: pretrained.Source, settings: Settings) -> Model:
    """As coremltools' default pipeline leaves it."""
    return _cached(name, lambda: _converted(source), settings)


def exported_gpt2(settings: Settings) -> Model:
    """As coremltools' PyTorch frontend leaves it, but for two passes.

    The frontend reuses names, which is not valid MIL. It also leaves an unused copy of the tied
    embedding, which `cp` would have to copy and milane would not have to read.
    """
    passes = ct.PassPipeline(["common::dead_code_elimination", "common::dedup_op_and_var_names"])
    return _cached(
        "gpt2-exported", lambda: _converted(pretrained.gpt2(), pass_pipeline=passes), settings
    )


def built(
    name: str, build: Callable[[], Any], inputs: Mapping[str, Array], settings: Settings
) -> Model:
    """The program that `build` makes with coremltools' builder, op for op."""

    def make() -> _Made:
        # `ct.convert` would fuse SiLU, even with an empty pipeline.
        weights = tempfile.mkdtemp(dir=settings.scratch)
        spec = proto_writer.load(build(), weights, specification_version=ct.target.iOS18.value)
        return ct.models.MLModel(spec, weights_dir=weights, skip_model_load=True), inputs

    return _cached(name, make, settings)


def _converted(source: pretrained.Source, **options: Any) -> _Made:
    return to_core_ml(source, compute_precision=ct.precision.FLOAT32, **options), source.inputs


def _cached(name: str, make: Callable[[], _Made], settings: Settings) -> Model:
    model = Model(settings.cache / name)
    if model.folder.is_dir():
        return model
    converted, inputs = make()
    draft = Model(settings.scratch / name)
    draft.weights.parent.mkdir(parents=True)
    converted.save(str(draft.package))
    settings.command("fmt", draft.package, output=draft.text).run()
    draft.weights.hardlink_to(draft.package / "Data/com.apple.CoreML/weights/weight.bin")
    save_arrays(draft.inputs, inputs)
    draft.folder.rename(model.folder)
    return model
