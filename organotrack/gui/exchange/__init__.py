"""Importing and exporting tracks in the window."""
