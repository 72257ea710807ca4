"""The runs in float64, from which the oracle learns how far rounding can move each element."""
