"""Everything that can stand for a program."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Protocol, TypeAlias

from milane import _native
from milane._native import Checkpoint, Graph, Program
from milane.types import FilePath, Shapes


class CoreMlModel(Protocol):
    """An `MLModel` of coremltools."""

    def get_spec(self) -> object: ...
    def save(self, save_path: str) -> None: ...


Source: TypeAlias = FilePath | Program | Graph | Checkpoint | CoreMlModel


def load(source: Source, *, shapes: Shapes | None = None, weights: bool = True) -> Program:
    """Reads MIL text, an .mlmodelc, an .mlpackage, an .onnx file or a Hugging Face checkpoint.

    It also takes a Graph, or a model of coremltools. `shapes` fixes the inputs of an ONNX file.
    Without `weights`, the program can be checked and counted, but not run.
    """
    if isinstance(source, Program):
        return source
    if isinstance(source, Graph | Checkpoint):
        return source.program()
    if isinstance(source, str | os.PathLike):
        if Checkpoint.is_one(source):
            return Checkpoint(source).program()
        return _native.load(source, weights, shapes or {})
    if not hasattr(source, "get_spec"):
        found = type(source).__name__
        raise TypeError(f"expected a path, a Graph or a model of coremltools, but found {found}")
    return _from_coremltools(source, weights)


class _TemporaryFolder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="milane-"))
        self.remove = weakref.finalize(self, shutil.rmtree, self.path)


def _from_coremltools(model: CoreMlModel, weights: bool) -> Program:
    """Through a copy, since its own package on disk lacks any later change to it."""
    folder = _TemporaryFolder()
    try:
        package = folder.path / "model.mlpackage"
        model.save(str(package))
        program = _native.load(package, weights, {})
    except BaseException:
        folder.remove()
        raise
    # Writing a package reads its source again.
    _native.keep_with(program, folder)
    return program
