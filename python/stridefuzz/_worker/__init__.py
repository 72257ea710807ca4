"""Runs programs inside the PyTorch that is being checked. It measures, and judges nothing."""
