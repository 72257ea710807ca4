"""The worker's process: its requests, its forks, and what it loads and says of itself."""
