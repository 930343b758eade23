"""The lineage canvas."""
