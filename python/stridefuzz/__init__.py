"""The part of stridefuzz that runs inside the user's PyTorch."""
