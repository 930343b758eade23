"""Measurements of nuclei from pixels."""
