"""Data sets: opening, counting, tiling and splitting them."""
