"""Measures each step of a compiled graph on its own inputs. oracle/compare/local_error.h judges."""
