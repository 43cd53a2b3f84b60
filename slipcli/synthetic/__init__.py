"""Rendered overhead scenes whose objects visibly have their attributes."""
