"""Lifelike aircraft in every combination of wings and engines, which teach a model the parts of real ones."""
