"""Pretrained PyTorch models, each with a seeded input. They are downloaded when first used."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import timm
import torch
from transformers import AutoModel, AutoModelForImageClassification, GPT2LMHeadModel, WhisperModel

from oracle.mil import Array


@dataclass(frozen=True)
class Source:
    # It is in evaluation mode, and returns one tensor, as converting needs.
    module: Any
    # In the order in which `module` takes them.
    inputs: dict[str, Array]

    @property
    def tensors(self) -> tuple[Any, ...]:
        return tuple(torch.from_numpy(array) for array in self.inputs.values())


def _module(model: Any, call: Callable[..., Any]) -> Any:
    """A module that has the weights of `model`, and whose `forward` is `call`."""
    module = type("Wrapper", (torch.nn.Module,), {"forward": lambda _, *inputs: call(*inputs)})()
    module.model = model
    return module.eval()


def _noise(*shape: int) -> Array:
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def _tokens(length: int) -> Array:
    return np.random.default_rng(0).integers(1000, 30000, (1, length), dtype=np.int32)


def resnet18() -> Source:
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True)
    return Source(model.eval(), {"image": _noise(1, 3, 224, 224)})


def vit() -> Source:
    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224")
    module = _module(model, lambda image: model(image).logits)
    return Source(module, {"image": _noise(1, 3, 224, 224) / 2})


def minilm() -> Source:
    model = AutoModel.from_pretrained(
        "sentence-transformers/all-MiniLM-L6-v2", attn_implementation="eager"
    )
    tokens, padding = _tokens(64), 16
    mask = np.ones_like(tokens)
    tokens[:, -padding:] = mask[:, -padding:] = 0

    def call(ids: Any, kept: Any) -> Any:
        # transformers takes a mask of rank 4 as it is, and adds it to the scores.
        scores = (1.0 - kept[:, None, None, :].float()) * -1e4
        return model(input_ids=ids, attention_mask=scores).last_hidden_state

    return Source(_module(model, call), {"tokens": tokens, "mask": mask})


def whisper_encoder() -> Source:
    encoder = WhisperModel.from_pretrained("openai/whisper-tiny", dtype=torch.float32).encoder
    module = _module(encoder, lambda mel: encoder(mel).last_hidden_state)
    return Source(module, {"mel": _noise(1, 80, 3000) / 2})


def gpt2() -> Source:
    """GPT-2 small, giving the logits of all 128 tokens."""
    model = GPT2LMHeadModel.from_pretrained("openai-community/gpt2", dtype=torch.float32)
    length = 128
    # coremltools cannot convert the ops with which transformers builds its own causal mask.
    mask = torch.full((1, 1, length, length), -1e4).triu(1)

    def call(ids: Any) -> Any:
        # Nor can it convert the `alias` that the model's own `forward` puts before the head.
        states = model.transformer(ids, attention_mask=mask, use_cache=False).last_hidden_state
        return model.lm_head(states)

    return Source(_module(model, call), {"tokens": _tokens(length)})


def prefill(model: Any, length: int = 64) -> Source:
    """A language model's logits for so many tokens, with no cache."""
    mask = torch.full((1, 1, length, length), -1e4).triu(1)

    def call(ids: Any) -> Any:
        states = model.model(ids, attention_mask=mask, use_cache=False).last_hidden_state
        return model.lm_head(states)

    return Source(_module(model, call), {"tokens": _tokens(length)})
