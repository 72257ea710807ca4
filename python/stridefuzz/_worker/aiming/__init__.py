"""What guides the search: the compiler's patterns, its changed code, and the code reached."""
