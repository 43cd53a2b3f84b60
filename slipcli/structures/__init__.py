"""Objects, detections and the geometry of their boxes."""
