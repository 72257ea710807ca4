"""A few compiled training steps, for the kit to watch. Its argument is the device."""

import sys

import torch
from torch import nn

device = sys.argv[1]
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.LayerNorm(256), nn.Linear(256, 10))
optimiser = torch.optim.SGD(model.to(device).parameters(), lr=0.01)
compiled = torch.compile(model)
for _ in range(5):
    x, labels = torch.randn(32, 64, device=device), torch.randint(10, (32,), device=device)
    optimiser.zero_grad()
    nn.functional.cross_entropy(compiled(x), labels).backward()
    optimiser.step()
