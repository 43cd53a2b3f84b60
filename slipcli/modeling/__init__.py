"""What both models share outside training."""
