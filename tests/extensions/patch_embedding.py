"""Eager's gradient is wrong at a batch of one: batch norm misreads the tangent's layout."""

import torch
from torch import nn

torch.manual_seed(0)
conv, batch_norm, layer_norm = nn.Conv2d(3, 8, 2, stride=2), nn.BatchNorm2d(8), nn.LayerNorm(8)


def program(image):
    return layer_norm(batch_norm(conv(image)).flatten(2).transpose(1, 2))


def make_inputs():
    torch.manual_seed(0)
    return [(torch.randn(1, 3, 8, 8),)]
