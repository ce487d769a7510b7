"""What the daemon knows, and the folder that keeps it."""
