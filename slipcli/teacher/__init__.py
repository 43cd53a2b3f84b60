"""The teacher: a CLIP model that reads attributes off object crops."""
