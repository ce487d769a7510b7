"""Arrays in, decisions out. Nothing here reads a file, a socket or a clock."""
