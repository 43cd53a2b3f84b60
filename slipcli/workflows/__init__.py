"""The Python API: one plain function per job."""
