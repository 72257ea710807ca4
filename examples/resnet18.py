"""ResNet-18 in training, in channels_last. Needs timm.

stridefuzz check examples/resnet18.py --pipeline fake
"""

import timm
import torch

torch.manual_seed(0)
model = timm.create_model("resnet18", num_classes=10).train().to(memory_format=torch.channels_last)


def program(images: torch.Tensor) -> torch.Tensor:
    return model(images)


def make_inputs() -> list[tuple[torch.Tensor]]:
    torch.manual_seed(0)
    return [(torch.randn(4, 3, 32, 32).contiguous(memory_format=torch.channels_last),)]
