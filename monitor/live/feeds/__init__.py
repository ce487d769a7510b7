"""Messages in, rows out: payload formats, clocks and alignment. No socket, and time is an argument."""
