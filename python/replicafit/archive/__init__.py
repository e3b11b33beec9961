"""Ensembles on the disk."""
