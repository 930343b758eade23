"""Finding nuclei in one frame."""
