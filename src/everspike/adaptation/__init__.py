"""Repairing a drifted sensor from unlabelled samples."""
