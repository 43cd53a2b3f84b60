"""Pixels and georeference, read by windows."""
