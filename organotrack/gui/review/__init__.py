"""The warning list, and the close look at one warning."""
