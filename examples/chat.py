"""Chats with a small language model: python chat.py [MODEL]

It needs `pip install transformers jinja2`, for the tokenizer alone.
"""

import sys

from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

import milane

name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
folder = snapshot_download(name, allow_patterns=["*.json", "*.jinja", "*.txt", "*.safetensors"])
tokenizer = AutoTokenizer.from_pretrained(folder)
model = milane.compile(milane.Checkpoint(folder, context=2048))
text, turns, read = milane.LanguageModel(model), [], list[int]()

print(f"Running on {model.device_description}. Type a message, or Ctrl-D to end.")
for line in sys.stdin:
    turns.append({"role": "user", "content": line.strip()})
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_dict=False)
    # The cache keeps what this prompt shares with all that it has read.
    pairs = enumerate(zip(read, prompt[:-1], strict=False))
    kept = next((i for i, (old, new) in pairs if old != new), min(len(read), len(prompt) - 1))
    text.rewind(text.length - kept)
    answer = text.generate(prompt[kept:], 200, temperature=0.5, top_p=0.9)
    read = prompt + answer[:-1]
    turns.append(
        {"role": "assistant", "content": tokenizer.decode(answer, skip_special_tokens=True)}
    )
    print(turns[-1]["content"], flush=True)
