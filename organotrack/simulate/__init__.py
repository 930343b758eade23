"""Synthetic movies with a known lineage."""
