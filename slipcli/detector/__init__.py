"""The detector: a Faster R-CNN whose regions are scored against text embeddings."""
