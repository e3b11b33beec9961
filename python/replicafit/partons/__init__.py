"""Parton distributions from deep-inelastic data."""
