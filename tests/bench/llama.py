"""A Llama-style decoder that is deep and narrow, so that compiling it is all graph and no weights.

It is what an exporter leaves: fp32, channels last, and with RMS norm, SiLU, the rotary embedding
and the repeating of keys and values all spelled out.
"""

from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder

from oracle.mil import Array

mb: Any = Builder

LAYERS = 100
WIDTH = 32
_TOKENS = 32
_HEAD_SIZE = 16
_HEADS = WIDTH // _HEAD_SIZE
_KEY_HEADS = 1
_HIDDEN = 96

Weights = dict[str, Array]


def _layer_weights(random: np.random.Generator) -> Weights:
    def matrix(rows: int, columns: int, gain: float = 1) -> Array:
        return random.normal(0, gain / columns**0.5, (rows, columns)).astype(np.float32)

    def scale() -> Array:
        return random.uniform(0.5, 1.5, WIDTH).astype(np.float32)

    # Small residual branches keep the whole stack well conditioned in fp16.
    residual = (2 * LAYERS) ** -0.5
    return {
        "attention_norm": scale(),
        "query": matrix(WIDTH, WIDTH),
        "key": matrix(_KEY_HEADS * _HEAD_SIZE, WIDTH),
        "value": matrix(_KEY_HEADS * _HEAD_SIZE, WIDTH),
        "output": matrix(WIDTH, WIDTH, residual),
        "mlp_norm": scale(),
        "gate": matrix(_HIDDEN, WIDTH),
        "up": matrix(_HIDDEN, WIDTH),
        "down": matrix(WIDTH, _HIDDEN, residual),
    }


def _rms_norm(x: Any, scale: Array) -> Any:
    variance = mb.reduce_mean(x=mb.pow(x=x, y=2.0), axes=[-1], keep_dims=True)
    return mb.mul(x=scale, y=mb.mul(x=x, y=mb.rsqrt(x=mb.add(x=variance, y=1e-5))))


def _heads(x: Any, weight: Array) -> Any:
    split = mb.reshape(x=mb.linear(x=x, weight=weight), shape=[1, _TOKENS, -1, _HEAD_SIZE])
    return mb.transpose(x=split, perm=[0, 2, 1, 3])


def _rotate(x: Any, cos: Any, sin: Any) -> Any:
    half = _HEAD_SIZE // 2
    low = mb.slice_by_index(x=x, begin=[0, 0, 0, 0], end=[*x.shape[:3], half])
    high = mb.slice_by_index(x=x, begin=[0, 0, 0, half], end=list(x.shape))
    turned = mb.concat(values=[mb.mul(x=high, y=-1.0), low], axis=-1)
    return mb.add(x=mb.mul(x=x, y=cos), y=mb.mul(x=turned, y=sin))


def _repeat_heads(x: Any) -> Any:
    tiled = mb.tile(x=mb.expand_dims(x=x, axes=[2]), reps=[1, 1, _HEADS // _KEY_HEADS, 1, 1])
    return mb.reshape(x=tiled, shape=[1, _HEADS, _TOKENS, _HEAD_SIZE])


def _attention(x: Any, weights: Weights, cos: Any, sin: Any, mask: Any) -> Any:
    query = _rotate(_heads(x, weights["query"]), cos, sin)
    key = _repeat_heads(_rotate(_heads(x, weights["key"]), cos, sin))
    value = _repeat_heads(_heads(x, weights["value"]))
    scores = mb.matmul(x=query, y=mb.transpose(x=key, perm=[0, 1, 3, 2]))
    scores = mb.add(x=mb.mul(x=scores, y=_HEAD_SIZE**-0.5), y=mask)
    mixed = mb.matmul(x=mb.softmax(x=scores, axis=-1), y=value)
    merged = mb.reshape(x=mb.transpose(x=mixed, perm=[0, 2, 1, 3]), shape=[1, _TOKENS, WIDTH])
    return mb.linear(x=merged, weight=weights["output"])


def _mlp(x: Any, weights: Weights) -> Any:
    gate = mb.linear(x=x, weight=weights["gate"])
    silu = mb.mul(x=gate, y=mb.sigmoid(x=gate))
    hidden = mb.mul(x=silu, y=mb.linear(x=x, weight=weights["up"]))
    return mb.linear(x=hidden, weight=weights["down"])


class Llama:
    """The seeded numbers are drawn here, so that `build` is coremltools' work alone."""

    def __init__(self) -> None:
        random = np.random.default_rng(0)
        self.inputs = {"x": random.standard_normal((1, _TOKENS, WIDTH), dtype=np.float32)}
        self._layers = [_layer_weights(random) for _ in range(LAYERS)]
        frequencies = 1e4 ** -(np.arange(0, _HEAD_SIZE, 2) / _HEAD_SIZE)
        angles = np.tile(np.outer(np.arange(_TOKENS), frequencies), 2)
        mask = np.triu(np.full((_TOKENS, _TOKENS), -1e4), 1)
        tables = np.cos(angles), np.sin(angles), mask
        self._tables = [table[None, None].astype(np.float32) for table in tables]

    def build(self) -> Any:
        """The program in coremltools' IR."""

        def main(x: Any) -> Any:
            cos, sin, mask = (mb.const(val=table) for table in self._tables)
            for weights in self._layers:
                normed = _rms_norm(x, weights["attention_norm"])
                x = mb.add(x=x, y=_attention(normed, weights, cos, sin, mask))
                x = mb.add(x=x, y=_mlp(_rms_norm(x, weights["mlp_norm"]), weights))
            return x

        ports = [mb.TensorSpec(shape=self.inputs["x"].shape)]
        return mb.program(input_specs=ports, opset_version=ct.target.iOS18)(main)
