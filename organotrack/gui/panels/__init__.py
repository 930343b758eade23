"""The welcome screen and the docked forms."""
