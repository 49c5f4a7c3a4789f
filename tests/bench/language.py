"""`milane compile` of a checkpoint: against coremltools, and at 3 billion parameters."""

import json
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.process import WrongResultError, medians
from bench.settings import Settings
from bench.table import Line, faster, megabytes, skipped, verdict
from oracle import language, pretrained
from oracle.converted import to_core_ml

# Llama 3.2 3B.
_WIDTH, _HIDDEN, _LAYERS, _HEADS, _GROUPS, _VOCABULARY = 3072, 8192, 28, 24, 8, 128256


def against_coremltools(settings: Settings) -> Iterator[Line]:
    """coremltools converts only a prefill, with no cache. Its time includes `torch.export`."""
    reference = language.Reference(language.SMOLLM)
    command = settings.compile(reference.folder, settings.scratch / "compiled")
    (ours,) = medians([command.seconds], settings.runs)
    source = pretrained.prefill(reference.model)
    start = time.perf_counter()
    to_core_ml(source)
    theirs = time.perf_counter() - start
    work = "`compile` of SmolLM2-135M, both functions"
    yield faster(work, ours, "coremltools, prefill alone", theirs, least=3)


def _shapes() -> Iterator[tuple[str, list[int]]]:
    yield "model.embed_tokens.weight", [_VOCABULARY, _WIDTH]
    yield "model.norm.weight", [_WIDTH]
    keys = _WIDTH // _HEADS * _GROUPS
    for i in range(_LAYERS):
        for name, shape in {
            "input_layernorm": [_WIDTH],
            "post_attention_layernorm": [_WIDTH],
            "self_attn.q_proj": [_WIDTH, _WIDTH],
            "self_attn.k_proj": [keys, _WIDTH],
            "self_attn.v_proj": [keys, _WIDTH],
            "self_attn.o_proj": [_WIDTH, _WIDTH],
            "mlp.gate_proj": [_HIDDEN, _WIDTH],
            "mlp.up_proj": [_HIDDEN, _WIDTH],
            "mlp.down_proj": [_WIDTH, _HIDDEN],
        }.items():
            yield f"model.layers.{i}.{name}.weight", shape


def _write_checkpoint(folder: Path) -> None:
    """Random bf16 weights, one at a time, since together they take 6.4 GB."""
    folder.mkdir()
    config = {
        "model_type": "llama",
        "hidden_size": _WIDTH,
        "intermediate_size": _HIDDEN,
        "num_hidden_layers": _LAYERS,
        "num_attention_heads": _HEADS,
        "num_key_value_heads": _GROUPS,
        "tie_word_embeddings": True,
    }
    (folder / "config.json").write_text(json.dumps(config))
    entries, end = {}, 0
    for name, shape in _shapes():
        start, end = end, end + 2 * math.prod(shape)
        entries[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % 8)
    random = np.random.default_rng(0)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for _, shape in _shapes():
            values = random.random(shape, dtype=np.float32)
            values -= 0.5 if len(shape) == 2 else -0.5
            values *= 0.03 if len(shape) == 2 else 1
            file.write(values.view(np.uint16)[..., 1::2].tobytes())


def large(settings: Settings) -> Iterator[Line]:
    work = "Peak heap in `compile` of 3.2 billion random parameters"
    if sys.platform != "linux":
        yield skipped(work, "it is read from Linux's /proc")
        return
    checkpoint, compiled = settings.scratch / "checkpoint", settings.scratch / "compiled"
    _write_checkpoint(checkpoint)
    peak = settings.compile(checkpoint, compiled).peak_anonymous_bytes()
    steps = [
        sum(file.stat().st_size for file in step.rglob("*.bin")) for step in compiled.glob("*-ane")
    ]
    if max(steps) > 2e9:
        raise WrongResultError(f"a step has {megabytes(max(steps))} of weights")
    cut = f"{len(steps) // 2} ANE steps of up to {megabytes(max(steps))}"
    yield Line(
        work, f"{megabytes(peak)} ({cut})", target=megabytes(3e9), result=verdict(peak < 3e9)
    )
