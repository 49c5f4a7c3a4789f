"""`--weights` on SmolLM2-135M-Instruct, against coremltools' int8 and k-means.

Both compress one package, and keep its embedding in int8. Its weights are fp16, which coremltools
needs for its fast k-means, and its norms fp32. milane runs each result on the CPU for its
perplexity, on other text than it was fitted on.
"""

import math
import multiprocessing
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import coremltools as ct
import coremltools.optimize.coreml as cto
import numpy as np
import torch

from bench.settings import Settings
from bench.table import Line, faster, megabytes, verdict
from oracle import language, pretrained
from oracle.converted import to_core_ml

_FITTED_ON = ("specialnames", "types", "compound")
_SCORED_ON = ("objects", "execmodel", "import", "sequence-types", "calls")
_SAMPLES = 16
_FORMS = ("int8", "palette6", "palette4")


def _coremltools(source: Path, form: str, workers: int, output: Path) -> float:
    """Returns the seconds. It needs a new process, as it can start its workers only once."""
    start = time.perf_counter()
    model = ct.models.MLModel(str(source), skip_model_load=True)
    int8 = cto.OpLinearQuantizerConfig(mode="linear_symmetric", granularity="per_channel")
    if form != "int8":
        palettes = cto.OpPalettizerConfig(
            nbits=int(form[-1]),
            granularity="per_grouped_channel",
            group_size=32,
            num_kmeans_workers=workers,
        )
        tables = cto.get_weights_metadata(model, weight_threshold=10_000_000)
        config = cto.OptimizationConfig(
            op_type_configs={"linear": palettes}, op_name_configs=dict.fromkeys(tables)
        )
        model = cto.palettize_weights(model, config)
    config = cto.OptimizationConfig(op_type_configs={"linear": int8, "gather": int8})
    cto.linear_quantize_weights(model, config).save(str(output))
    return time.perf_counter() - start


def _perplexity(model: Path, texts: list[list[int]], settings: Settings) -> float:
    inputs, results = settings.scratch / "in.npz", settings.scratch / "out.npz"
    losses = []
    for text in texts:
        np.savez(inputs, tokens=np.array([text], dtype=np.int32))
        settings.run_on_cpu(model, inputs, results).run()
        with np.load(results) as arrays:
            (logits,) = arrays.values()
        scores = torch.from_numpy(logits[0, :-1])
        losses.append(float(torch.nn.functional.cross_entropy(scores, torch.tensor(text[1:]))))
    return math.exp(sum(losses) / len(losses))


def measure(settings: Settings) -> Iterator[Line]:
    reference, length = language.Reference(language.SMOLLM), language.CONTEXT
    source, ours, theirs = (settings.scratch / f"{name}.mlpackage" for name in ("a", "b", "c"))
    halves = ct.transform.FP16ComputePrecision(lambda op: op.op_type in ("linear", "gather"))
    model = to_core_ml(pretrained.prefill(reference.model, length), compute_precision=halves)
    model.save(str(source))
    texts = [reference.text(topic) for topic in _SCORED_ON]
    prose = [token for topic in _FITTED_ON for token in reference.text(topic, 6 * length)]
    inputs: list[str | Path] = []
    for i, sample in enumerate(
        np.array(prose[: _SAMPLES * length], np.int32).reshape(-1, 1, length)
    ):
        np.savez(settings.scratch / f"{i}.npz", tokens=sample)
        inputs += "--inputs", settings.scratch / f"{i}.npz"
    plain = _perplexity(source, texts, settings)
    yield Line("Perplexity, not compressed", f"{plain:.3f}")

    def scored(package: Path) -> tuple[float, str]:
        loss = _perplexity(package, texts, settings) / plain - 1
        return loss, f"{loss:+.2%} at {language.megabytes(package):.1f} MB"

    for form in _FORMS:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            their_time = process.submit(
                _coremltools, source, form, settings.threads, theirs
            ).result()
        their_loss, peer = scored(theirs)
        words = "opt", source, "--target", "m4", "--weights", form
        command = settings.command(*words, "--no-measure", output=ours)
        yield faster(
            f"`opt --weights {form}`", command.seconds(), "coremltools", their_time, least=10
        )
        if sys.platform == "linux":
            peak = command.peak_anonymous_bytes()
            yield Line(
                "Its peak heap", megabytes(peak), target="1,000 MB", result=verdict(peak < 1e9)
            )
        most = 0.02 if form == "int8" else 0.6 * their_loss
        for work, options, limit in (
            ("Its perplexity", [], their_loss),
            ("With `--inputs`", inputs, most),
        ):
            settings.command(*words, *options, output=ours).run()
            loss, figure = scored(ours)
            yield Line(
                work, figure, f"coremltools: {peer}", "", f"{limit:+.2%}", verdict(loss <= limit)
            )
