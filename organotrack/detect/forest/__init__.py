"""A random forest that classifies pixels by a few filters, trained on strokes or masks."""
