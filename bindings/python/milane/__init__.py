"""A compiler for Apple's Neural Engine.

    model = milane.compile("model.onnx", target="m4")
    outputs = model.run({"x": array}, device="sim")

docs/python.md is the guide.
"""

from milane import ops
from milane._native import (
    Adam,
    Adapter,
    Checkpoint,
    Graph,
    KvCache,
    KvCursor,
    LanguageModel,
    Model,
    Program,
    Session,
    Sgd,
    Step,
    Tensor,
    Trainer,
    Value,
    Weights,
    attention,
    bake,
    cross_entropy,
    explain,
    gated_mlp,
    grad,
    list_passes,
    parse,
    rms_norm,
    rotary_embedding,
    save_safetensors,
    why_no_ane,
)
from milane._native import version as __version__
from milane.analysis import check, ranges, statistics
from milane.compiling import compile, compile_package, compress, open, optimize
from milane.control import cond, while_loop
from milane.errors import DeviceError, Error, ModelWarning
from milane.records import Diagnostic, Port
from milane.sources import load

__all__ = [
    "Adam",
    "Adapter",
    "Checkpoint",
    "DeviceError",
    "Diagnostic",
    "Error",
    "Graph",
    "KvCache",
    "KvCursor",
    "LanguageModel",
    "Model",
    "ModelWarning",
    "Port",
    "Program",
    "Session",
    "Sgd",
    "Step",
    "Tensor",
    "Trainer",
    "Value",
    "Weights",
    "__version__",
    "attention",
    "bake",
    "check",
    "compile",
    "compile_package",
    "compress",
    "cond",
    "cross_entropy",
    "explain",
    "gated_mlp",
    "grad",
    "list_passes",
    "load",
    "open",
    "ops",
    "optimize",
    "parse",
    "ranges",
    "rms_norm",
    "rotary_embedding",
    "save_safetensors",
    "statistics",
    "while_loop",
    "why_no_ane",
]
