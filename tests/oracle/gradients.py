"""Compares the gradients of a transformer block, which gradients.cpp builds, with PyTorch's."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from oracle.command import save_arrays
from oracle.mil import Array

_BATCH, _TOKENS, _VOCABULARY, _WIDTH, _HEAD_SIZE, _HIDDEN = 4, 24, 50, 64, 16, 96
_SHAPES = {
    "embedding": (_VOCABULARY, _WIDTH),
    "gamma": (_WIDTH,),
    "beta": (_WIDTH,),
    "qkv": (3 * _WIDTH, _WIDTH),
    "qkv_bias": (3 * _WIDTH,),
    "out": (_WIDTH, _WIDTH),
    "gain": (_WIDTH,),
    "gate": (_HIDDEN, _WIDTH),
    "up": (_HIDDEN, _WIDTH),
    "down": (_WIDTH, _HIDDEN),
}
# The length of the error, as a fraction of the length of the gradient.
_TOLERANCES = {"fp32": 1e-5, "fp16": 1e-2}


def _reference(parameters: Mapping[str, Array], batch: Mapping[str, Array]) -> dict[str, Array]:
    w = {
        name: torch.tensor(array, dtype=torch.float64, requires_grad=True)
        for name, array in parameters.items()
    }
    x = w["embedding"][torch.tensor(batch["tokens"]).long()]
    h = functional.layer_norm(x, [_WIDTH], w["gamma"], w["beta"])
    q, k, v = (
        part.reshape(_BATCH, _TOKENS, -1, _HEAD_SIZE).transpose(1, 2)
        for part in functional.linear(h, w["qkv"], w["qkv_bias"]).chunk(3, -1)
    )
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + mixed.transpose(1, 2).flatten(2) @ w["out"].T
    h = functional.rms_norm(x, [_WIDTH], w["gain"], 1e-6)
    x = x + (functional.silu(h @ w["gate"].T) * functional.gelu(h @ w["up"].T)) @ w["down"].T
    labels = torch.tensor(batch["labels"]).long().flatten()
    loss = functional.cross_entropy((x @ w["embedding"].T).flatten(0, 1), labels)
    gradients = torch.autograd.grad(loss, list(w.values()))
    return {name: gradient.numpy() for name, gradient in zip(w, gradients, strict=True)}


def compare(build: Path, seed: int) -> int:
    """Prints the error of each gradient, and gives the number of mismatches."""
    random = np.random.default_rng(seed)
    parameters: dict[str, Array] = {
        name: random.normal(name in ("gamma", "gain"), shape[-1] ** -0.5, shape).astype(np.float32)
        for name, shape in _SHAPES.items()
    }
    batch: dict[str, Array] = {
        name: random.integers(_VOCABULARY, size=(_BATCH, _TOKENS), dtype=np.int32)
        for name in ("tokens", "labels")
    }
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{name}.npz") for name in ("parameters", "batch", *_TOLERANCES)]
        save_arrays(files[0], parameters)
        save_arrays(files[1], batch)
        subprocess.run([build / "bin" / "oracle_gradients", *files], timeout=300, check=True)
        found = {file.stem: dict(np.load(file)) for file in files[2:]}

    mismatches = 0
    print(f"\n{'gradient':12}" + "".join(f"{precision:>12}" for precision in _TOLERANCES))
    for name, expected in _reference(parameters, batch).items():
        errors = {
            precision: float(np.linalg.norm(arrays[name] - expected) / np.linalg.norm(expected))
            for precision, arrays in found.items()
        }
        agrees = all(error <= _TOLERANCES[precision] for precision, error in errors.items())
        mismatches += not agrees
        cells = "".join(f"{error:12.1e}" for error in errors.values())
        print(f"{name:12}{cells}{'' if agrees else '  MISMATCH'}")
    print(f"Gradients, seed {seed}: {mismatches} mismatches")
    return mismatches
