"""The SLIP-RS authors' released checkpoints, turned into slip models."""
