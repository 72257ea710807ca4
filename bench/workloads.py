"""Public models with their default arguments, as a user's script runs them under torch.compile.

python bench/workloads.py MODEL train|infer|generate [BACKEND|none]
"""

from __future__ import annotations

import sys
from typing import Any, Callable, Dict, Tuple

import torch

Workload = Tuple[Any, Dict[str, Any]]  # A model, and the keywords of its call.


def vision(name: str, pretrained: bool = False, **settings: Any) -> Workload:
    import timm

    return timm.create_model(name, pretrained=pretrained, **settings), {
        "x": torch.randn(2, 3, 224, 224)
    }


def pretrained(kind: str, name: str) -> Any:
    import transformers

    return getattr(transformers, kind).from_pretrained(name)


def tokens() -> dict[str, Any]:
    return {"input_ids": torch.randint(1000, (2, 32)), "attention_mask": torch.ones(2, 32).long()}


def llama() -> Workload:
    import transformers

    sizes: Any = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 4}
    config = transformers.LlamaConfig(num_attention_heads=8, num_key_value_heads=4, **sizes)
    return transformers.LlamaForCausalLM(config), tokens()


def whisper() -> Workload:
    inputs = {
        "input_features": torch.randn(1, 80, 3000),
        "decoder_input_ids": torch.randint(1000, (1, 8)),
    }
    return pretrained("WhisperForConditionalGeneration", "openai/whisper-tiny"), inputs


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "resnet": lambda: vision("resnet18.a1_in1k", pretrained=True),
    "vit": lambda: vision("vit_tiny_patch16_224"),
    # Untrained, its blocks are scaled by 1e-6, and no bug in one would reach the result.
    "convnext": lambda: vision("convnext_atto", ls_init_value=1.0),
    "bert": lambda: (pretrained("BertModel", "google-bert/bert-base-uncased"), tokens()),
    "gpt2": lambda: (pretrained("GPT2LMHeadModel", "openai-community/gpt2"), tokens()),
    "llama": llama,
    "whisper": whisper,
}


def main(name: str, mode: str, backend: str = "inductor") -> None:
    if backend.startswith("planted"):
        import planted_backend  # noqa: F401
    torch.manual_seed(0)
    model, inputs = WORKLOADS[name]()
    model.train(mode == "train")
    if mode == "generate":
        if backend != "none":
            model.forward = torch.compile(model.forward, backend=backend)
        print(model.generate(**inputs, max_new_tokens=4, do_sample=False)[0, -4:].tolist())
        return
    with torch.set_grad_enabled(mode == "train"):
        compiled = model if backend == "none" else torch.compile(model, backend=backend)
        result = compiled(**inputs)
        loss = (result if torch.is_tensor(result) else result[0]).square().mean()
        if mode == "train":
            loss.backward()
    print(f"loss {loss.item():.5f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
