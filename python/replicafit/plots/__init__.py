"""Plots. Each takes `ax=`, returns the axes, and leaves Matplotlib's global style alone."""
