"""A small GPT-2 at two sequence lengths. Needs transformers.

stridefuzz check examples/gpt2.py --pipeline fake,decomp
"""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
config = GPT2Config(vocab_size=100, n_positions=32, n_embd=24, n_layer=2, n_head=4, use_cache=False)
model = GPT2LMHeadModel(config).eval()


def program(tokens: torch.Tensor) -> object:
    return model(tokens)


def make_inputs() -> list[tuple[torch.Tensor]]:
    torch.manual_seed(0)
    return [(torch.randint(100, (2, length)),) for length in (7, 11)]
