"""The demo: a broker, the daemon and a simulated plant, shown in the terminal."""
