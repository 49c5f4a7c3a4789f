"""From a source to a model that runs."""

import os
from typing import Unpack

from milane import _native
from milane._native import Checkpoint, Model, Program
from milane.options import CompileOptions, CompressOptions, ModelOptions, PassOptions
from milane.records import Accuracy
from milane.sources import Source, load
from milane.types import FilePath, Shapes


def _opened(source: Source, options: CompileOptions) -> tuple[Program, Checkpoint | None]:
    if isinstance(source, Checkpoint):
        if options.get("weights") or options.get("overrides"):
            raise TypeError("compressing would change this Checkpoint; call its `compress` first")
    elif isinstance(source, str | os.PathLike) and Checkpoint.is_one(source):
        source = Checkpoint(source)
    else:
        return load(source, shapes=options.get("shapes")), None
    return source.program(), source


def compile(source: Source, **options: Unpack[CompileOptions]) -> Model:
    """Compiles a graph, a path or a model of coremltools for the Neural Engine.

    It runs the result on the simulator, and cures what fp16 would spoil. The model's `report` says
    how near it came.
    """
    return _native.compile(*_opened(source, options), **options)


def compile_package(
    source: Source, folder: FilePath, **options: Unpack[CompileOptions]
) -> list[Accuracy]:
    """As `compile`, but writes an .mlpackage for public Core ML, and returns what it measured."""
    program, checkpoint = _opened(source, options)
    compiled, accuracy = _native.compile_for_package(program, checkpoint, **options)
    compiled.save_package(folder)
    return accuracy


def open(source: Source, **options: Unpack[ModelOptions]) -> Model:
    """Opens a compiled folder. On the CPU or the simulator, any other source runs as written."""
    if isinstance(source, str | os.PathLike) and _native.is_compiled(source):
        return _native.open_path(source, **options)
    return _native.open_program(load(source), **options)


def optimize(
    source: Source, *, shapes: Shapes | None = None, **options: Unpack[PassOptions]
) -> Program:
    """Simplifies every function, and keeps its precision and its ports."""
    return _native.optimize(load(source, shapes=shapes), shapes or {}, **options)


def compress(source: Source, **options: Unpack[CompressOptions]) -> Program:
    """Makes the weights smaller: by default, as small as the tolerance allows."""
    return _native.compress(load(source, shapes=options.get("shapes")), **options)
