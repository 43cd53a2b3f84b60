"""Detections as files for other programs."""
