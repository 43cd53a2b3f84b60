"""Annotation formats, rasters, tiles and shards."""
