"""SLIP-RS: find objects in overhead imagery by their attributes. The Python API is `slipcli.workflows`."""
