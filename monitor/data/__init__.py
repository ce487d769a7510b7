"""Files: tables, waveforms and the model file."""
