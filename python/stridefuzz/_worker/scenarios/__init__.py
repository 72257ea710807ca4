"""Generated Python, which calls one compiled function again and again."""
