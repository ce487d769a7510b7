"""An online fault monitor for industrial plants."""
