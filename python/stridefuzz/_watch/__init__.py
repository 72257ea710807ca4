"""What runs inside a watched process: which calls are checked, and which are saved."""
