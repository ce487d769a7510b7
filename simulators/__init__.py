"""Stand-ins for a plant: replayed recordings, a bearing model and the demo."""
