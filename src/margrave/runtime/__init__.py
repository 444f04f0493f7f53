"""What a fit needs from the process: threads, memory, progress and interruption."""
