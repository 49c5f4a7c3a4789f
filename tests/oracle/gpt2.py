"""Compares the greedy tokens of the gpt2 example with those of transformers."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer, GPT2LMHeadModel

from oracle.command import CommandError

MODEL = "distilbert/distilgpt2"
PROMPTS = (
    "The",
    "Hello, my name is",
    "In a shocking finding, scientists discovered a herd of unicorns living in",
    "def fibonacci(n):\n    if n <",
)
NEW_TOKENS = 20
# Logits closer than this are a near tie. It is two of fp16's steps at 16, which the largest reach.
NEAR_TIE = 1 / 32

_STEP = re.compile(r"^(cpu|ane) step: \d+ ops, (\d+) multiply-accumulates$", re.M)
_DEVICE = re.compile(r"^ran on: (.*)$", re.M)


class Reference:
    """The model in transformers, in fp32."""

    def __init__(self) -> None:
        wanted = ["config.json", "model.safetensors", "tokenizer*.json", "vocab.json", "merges.txt"]
        self.folder = Path(snapshot_download(MODEL, allow_patterns=wanted))
        self._tokenizer = AutoTokenizer.from_pretrained(self.folder)
        self._model = GPT2LMHeadModel.from_pretrained(self.folder, dtype=torch.float32).eval()
        self._model.generation_config.eos_token_id = None

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text))

    def generate(self, prompt: list[int]) -> list[int]:
        tokens = self._model.generate(
            torch.tensor([prompt]), do_sample=False, max_new_tokens=NEW_TOKENS
        )
        return list(tokens[0, len(prompt) :].tolist())

    def shortfalls(self, prompt: list[int], chosen: list[int]) -> list[float]:
        """How far each token's logit is below the best, given the tokens before it."""
        with torch.no_grad():
            logits = self._model(torch.tensor([prompt + chosen[:-1]])).logits[0, len(prompt) - 1 :]
        return [float(row.max() - row[token]) for row, token in zip(logits, chosen, strict=True)]


@dataclass(frozen=True)
class Generation:
    tokens: list[int]
    device: str


def run_example(
    example: Path, folder: Path, prompt: list[int], variables: Mapping[str, str]
) -> Generation:
    inherited = {name: text for name, text in os.environ.items() if name != "MILANE_ANE_LIBRARY"}
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [str(example), str(folder), *map(str, prompt)],
            env={**inherited, **variables, "MILANE_CACHE_DIR": cache},
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
    device = _DEVICE.search(done.stderr)
    tokens = done.stdout.split()
    if done.returncode != 0 or not device or len(tokens) != NEW_TOKENS:
        raise CommandError(f"exit status {done.returncode}: {done.stdout} {done.stderr[:500]}")
    if {kind for kind, work in _STEP.findall(done.stderr) if int(work) > 0} != {"ane"}:
        raise CommandError(f"not every product is in an ANE step: {done.stderr}")
    if variables and "double" not in device[1]:
        raise CommandError(f"it ran on {device[1]}, not on the test double")
    return Generation([int(token) for token in tokens], device[1])


def compare(build: Path) -> int:
    """Runs each prompt on this machine's device and through the double. Counts the mismatches."""
    double = build / "lib/libane_double.so"
    settings: list[dict[str, str]] = [{}]
    if double.is_file():
        settings.append({"MILANE_ANE_LIBRARY": str(double)})
    else:
        print(f"gpt2: there is no {double}, so nothing runs through the test double")

    reference = Reference()
    mismatches = 0
    for text in PROMPTS:
        prompt = reference.encode(text)
        expected = reference.generate(prompt)
        for variables in settings:
            try:
                found = run_example(build / "examples/gpt2", reference.folder, prompt, variables)
            except CommandError as error:
                mismatches += 1
                print(f"MISMATCH gpt2, {text!r}: {error}", flush=True)
                continue
            # After a near tie the texts part, so each token is judged on the example's own text.
            worst = max(reference.shortfalls(prompt, found.tokens))
            label = f"gpt2, {text!r}, on {found.device}"
            if found.tokens == expected:
                print(f"{label}: the same {NEW_TOKENS} tokens", flush=True)
            elif worst < NEAR_TIE:
                print(f"{label}: differs only at near ties, of {worst:.4f} or less", flush=True)
            else:
                mismatches += 1
                print(f"MISMATCH {label}: {found.tokens}, not {expected}: a gap of {worst:.4f}")
    print(f"gpt2: {mismatches} mismatches in {len(PROMPTS) * len(settings)} runs")
    return mismatches
