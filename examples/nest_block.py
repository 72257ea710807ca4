"""A block in the style of NesT: reshapes and permutes around LayerNorm, then pooling.

stridefuzz check examples/nest_block.py --pipeline fake,aot_eager
"""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Linear(channels, channels)
        self.norm = nn.LayerNorm(channels)
        self.pool = nn.AdaptiveAvgPool2d(1)

    def forward(self, tokens: torch.Tensor) -> dict[str, torch.Tensor]:
        batch, _, _, channels = tokens.shape
        blocks = self.mix(tokens).reshape(batch, 2, 2, 3, 3, channels)
        image = blocks.transpose(2, 3).reshape(batch, 6, 6, channels).permute(0, 3, 1, 2)
        image = self.norm(image.contiguous().permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return {"features": self.pool(image).flatten(1), "blocks": blocks}


torch.manual_seed(0)
model = Block(8)


def program(tokens: torch.Tensor) -> dict[str, torch.Tensor]:
    return model(tokens)


def make_inputs() -> list[tuple[torch.Tensor]]:
    torch.manual_seed(0)
    return [(torch.randn(2, 4, 9, 8),)]
