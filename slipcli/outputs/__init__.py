"""Layers, tables and pictures."""
