"""Public models, trained as a user's script trains them under torch.compile.

    python bench/workloads.py MODEL [float32|bfloat16|autocast] [STEPS]

`resnet`, `bert` and `gpt2` have their pretrained weights. The others are small and untrained.
"""

from __future__ import annotations

import functools
import os
import sys
import tempfile
from typing import Any, Callable, Dict, Tuple

import torch
from torch import nn

Workload = Tuple[Any, Callable[[], Dict[str, Any]]]  # A model, and what makes its keywords.
TEXT = {"vocab_size": 256, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
TEXT.update(num_attention_heads=4, pad_token_id=0)
GROUPED = {**TEXT, "num_key_value_heads": 2, "head_dim": 16}
SEQ2SEQ = {"d_model": 64, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 128}
SEQ2SEQ.update(decoder_ffn_dim=128, encoder_attention_heads=4, decoder_attention_heads=4)


def images(name: str, side: int = 64, **settings: Any) -> Workload:
    import timm

    return timm.create_model(name, **settings), lambda: {"x": torch.randn(4, 3, side, side)}


def tokens(*further: str) -> dict[str, Any]:
    ids, mask = torch.randint(1, 256, (4, 32)), torch.ones(4, 32, dtype=torch.long)
    mask[0, 24:] = 0
    return {"input_ids": ids, "attention_mask": mask, **dict.fromkeys(further, ids)}


def text(kind: str, *further: str, **sizes: Any) -> Workload:
    import transformers

    model = getattr(transformers, kind)
    return model(model.config_class(**sizes)), functools.partial(tokens, *further)


def pretrained(kind: str, name: str, *further: str) -> Workload:
    import transformers

    return getattr(transformers, kind).from_pretrained(name), functools.partial(tokens, *further)


def whisper() -> Workload:
    model, _ = text("WhisperModel", **SEQ2SEQ, max_source_positions=50)
    ids = torch.randint(256, (2, 8))
    return model, lambda: {"input_features": torch.randn(2, 80, 100), "decoder_input_ids": ids}


class Flex(nn.Module):
    """On the CPU, flex_attention has no backward."""

    def __init__(self) -> None:
        super().__init__()
        from torch.nn.attention.flex_attention import create_block_mask

        self.qkv = nn.Linear(32, 96).requires_grad_(False)
        self.mask = create_block_mask(lambda b, h, q, k: q >= k, None, None, 128, 128, device="cpu")

    def forward(self, x: torch.Tensor) -> Any:
        from torch.nn.attention.flex_attention import flex_attention

        q, k, v = self.qkv(x).unflatten(-1, (3, 2, 16)).permute(2, 0, 3, 1, 4).contiguous()
        return flex_attention(q, k, v, lambda s, b, h, i, j: s + (j - i) / 8, self.mask)


def llama() -> Workload:
    return text("LlamaForCausalLM", "labels", **GROUPED)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "resnet": lambda: images("resnet18.a1_in1k", 128, pretrained=True),
    "bert": lambda: pretrained("BertModel", "google-bert/bert-base-uncased"),
    "gpt2": lambda: pretrained("GPT2LMHeadModel", "openai-community/gpt2", "labels"),
    "vit": lambda: images("vit_tiny_patch16_224", img_size=64, depth=2, drop_path_rate=0.1),
    "convnext": lambda: images("convnext_atto", depths=(1, 1, 1, 1), ls_init_value=1.0),
    "efficientnet": lambda: images("test_efficientnet"),
    "nfnet": lambda: images("test_nfnet"),
    "swin": lambda: images(
        "swin_tiny_patch4_window7_224", 56, img_size=56, depths=(2,), num_heads=(3,)
    ),
    "mixer": lambda: images("mixer_s32_224", img_size=64),
    "llama": llama,
    "gemma": lambda: text("Gemma2ForCausalLM", "labels", **GROUPED),
    "qwen": lambda: text("Qwen3ForCausalLM", "labels", **GROUPED),
    "mixtral": lambda: text("MixtralForCausalLM", "labels", **GROUPED, num_local_experts=4),
    "neox": lambda: text("GPTNeoXForCausalLM", "labels", **TEXT),
    "deberta": lambda: text("DebertaV2ForMaskedLM", "labels", **TEXT, relative_attention=True),
    "roberta": lambda: text("RobertaForMaskedLM", "labels", **TEXT),
    "t5": lambda: text(
        "T5Model", "decoder_input_ids", vocab_size=256, d_model=64, d_ff=128, num_layers=1
    ),
    "bart": lambda: text("BartForConditionalGeneration", "labels", **SEQ2SEQ, vocab_size=256),
    "whisper": whisper,
    "flex": lambda: (Flex(), lambda: {"x": torch.randn(2, 128, 32)}),
}


def train(model: Any, compiled: Any, batch: Any, precision: str, steps: int) -> None:
    weights = [x for x in model.parameters() if x.requires_grad]
    optimizer = torch.optim.AdamW(weights or [torch.zeros(1)], 1e-4)
    for _ in range(steps):
        dtype = next(model.parameters()).dtype
        given = {name: x.to(dtype) if x.is_floating_point() else x for name, x in batch().items()}
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "autocast"):
            result = compiled(**given)
        loss = ((result if torch.is_tensor(result) else result[0]).float() - 1).square().mean()
        if weights:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
    print(f"loss {loss.item():.7g}")


def with_trainer(steps: int) -> None:
    """LoRA, bfloat16 autocast and checkpointing, under Hugging Face's Trainer."""
    import peft
    import transformers

    lora = peft.LoraConfig(r=4, lora_dropout=0.05, target_modules=["q_proj", "v_proj"])
    model = peft.get_peft_model(text("LlamaForCausalLM", **GROUPED, use_cache=False)[0], lora)
    rows = [{"input_ids": x, "labels": x} for x in torch.randint(256, (64, 32))]
    settings: Any = {"bf16": True, "gradient_checkpointing": True, "torch_compile": True}
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            max_steps=steps,
            use_cpu=True,
            save_strategy="no",
            label_names=["labels"],
            **settings,
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=rows)
        print(f"loss {trainer.train().training_loss:.7g}")


def distributed(way: str, precision: str, steps: int) -> None:
    """For torchrun."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    torch.distributed.init_process_group("gloo")
    model, batch = llama()
    if way == "ddp":
        compiled: Any = torch.compile(nn.parallel.DistributedDataParallel(model))
    else:
        mesh = init_device_mesh("cpu", (int(os.environ["WORLD_SIZE"]),))
        model.config.use_cache = False
        for layer in model.model.layers:
            layer.compile()
            fully_shard(layer, mesh=mesh)
        compiled = fully_shard(model, mesh=mesh)
    torch.manual_seed(torch.distributed.get_rank())
    train(model, compiled, batch, precision, steps)
    torch.distributed.destroy_process_group()


def main(name: str, precision: str = "float32", steps: str = "3") -> None:
    torch.manual_seed(0)
    if name == "trainer":
        return with_trainer(int(steps))
    if name in ("ddp", "fsdp2"):
        return distributed(name, precision, int(steps))
    model, batch = WORKLOADS[name]()
    model.train().to(torch.bfloat16 if precision == "bfloat16" else torch.float32)
    train(model, torch.compile(model), batch, precision, int(steps))


if __name__ == "__main__":
    main(*sys.argv[1:])
