"""Structured-attribute contrastive learning: the text encoder and the loss that both models share."""
