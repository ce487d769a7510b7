"""Fitting: recordings in, a frozen model out."""
