"""Scenes in, answers out."""
