"""Compiles Hugging Face checkpoints, and compares them on the simulator with transformers."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

from oracle.command import CommandError

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
# With the most megabytes that its folder may take.
_MODELS = {SMOLLM: 340, "openai-community/gpt2": 260}
_TOPICS = ("objects", "execmodel", "exceptions")
_PROMPT_LENGTHS = (5, 36, 200)
_NEW_TOKENS = 20
CONTEXT = 512


class Reference:
    """The model in transformers, in fp32."""

    def __init__(self, name: str) -> None:
        wanted = ["*config.json", "model.safetensors", "tokenizer.json", "vocab.json", "merges.txt"]
        self.folder = Path(snapshot_download(name, allow_patterns=wanted))
        self._tokenizer = AutoTokenizer.from_pretrained(self.folder)
        self.model: Any = AutoModelForCausalLM.from_pretrained(self.folder, dtype=torch.float32)

    def text(self, topic: str, length: int = CONTEXT) -> list[int]:
        """The start of a chapter of Python's reference, which every Python has."""
        prose = " ".join(re.sub(r"[*=-]{3,}", "", topics[topic]).split())
        return list(self._tokenizer.encode(prose)[:length])

    def shortfalls(self, prompt: list[int], chosen: list[int]) -> list[float]:
        """How far each token's logit is below the best after those before it, in steps of fp16."""
        with torch.no_grad():
            logits = self.model(torch.tensor([prompt + chosen[:-1]])).logits[0, len(prompt) - 1 :]
        return [
            float(row.max() - row[token]) / float(np.spacing(np.float16(abs(float(row.max())))))
            for row, token in zip(logits, chosen, strict=True)
        ]

    def perplexity(self, text: list[int]) -> float:
        tokens = torch.tensor([text])
        with torch.no_grad():
            return float(self.model(tokens, labels=tokens).loss.exp())


def call(milane: Path, *words: str | Path | int, variables: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        [milane, *map(str, words)],
        capture_output=True,
        text=True,
        check=False,
        env=os.environ | (variables or {}),
    )
    if done.returncode != 0:
        raise CommandError(f"exit status {done.returncode}: {done.stderr[:1000]}")
    return done.stdout


def perplexity(milane: Path, folder: Path, text: list[int]) -> float:
    tokens = ",".join(map(str, text))
    return float(
        call(milane, "perplexity", folder, "--tokens", tokens, "--device", "sim").split()[-1]
    )


def megabytes(folder: Path) -> float:
    return sum(file.lstat().st_size for file in folder.rglob("*")) / 1e6


def _claims(milane: Path, name: str, folder: Path) -> Iterator[tuple[bool, str]]:
    reference = Reference(name)
    call(milane, "compile", reference.folder, "--target", "m4", "--context", CONTEXT, "-o", folder)
    yield megabytes(folder) <= _MODELS[name], f"{megabytes(folder):.0f} MB"
    manifest = json.loads((folder / "manifest.json").read_text())
    for function in (manifest, *manifest["others"]):
        steps = [step["path"] for step in function["steps"] if step["device"] == "ane"]
        moves = sum(
            (folder / step / "model.mil").read_text().count("= transpose(") for step in steps
        )
        yield len(steps) == 1, f"{function['function']} has {len(steps)} ANE steps"
        # At most its ports have one.
        yield moves < 6, f"{function['function']} has {moves} transposes"

    for topic in _TOPICS:
        text = reference.text(topic)
        for length in _PROMPT_LENGTHS:
            prompt = ",".join(map(str, text[:length]))
            options = "--tokens", prompt, "--count", _NEW_TOKENS, "--device", "sim"
            found = json.loads(f"[{call(milane, 'generate', folder, *options)}]")
            # The logits are fp16, so it cannot tell two apart that are within one step.
            gaps = reference.shortfalls(text[:length], found)
            finding = f"{gaps.count(0)} of {len(gaps)} greedy tokens after {length} of '{topic}'"
            yield (
                max(gaps) < 1,
                finding + "".join(f"; a gap of {gap:.2f} steps" for gap in gaps if gap),
            )
        ours, theirs = perplexity(milane, folder, text), reference.perplexity(text)
        yield abs(ours / theirs - 1) <= 0.01, f"perplexity {ours:.3f}, against {theirs:.3f}"


def _routes(milane: Path, folder: Path) -> Iterator[tuple[bool, str]]:
    """The test double gives the simulator's tokens on every route."""
    double = milane.parent.parent / "lib" / "libane_double.so"
    options = "generate", folder, "--tokens", "504,3575,282,4649,314", "--count", _NEW_TOKENS
    expected = call(milane, *options, "--device", "sim")
    for route in ("client", "in-memory", "coreml") if double.exists() else ():
        variables = {"MILANE_ANE_LIBRARY": str(double)}
        found = call(milane, *options, "--device", "ane", "--route", route, variables=variables)
        yield found == expected, f"the double's {route} route gives {found.strip()}"


def compare(milane: Path) -> int:
    """Counts the mismatches."""
    mismatches = 0
    for name in _MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "compiled"
            for holds, finding in chain(_claims(milane, name, folder), _routes(milane, folder)):
                mismatches += not holds
                print(f"{'' if holds else 'MISMATCH '}{name}: {finding}", flush=True)
    return mismatches
