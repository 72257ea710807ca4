"""One run of a program under one pipeline, and what it shows."""
