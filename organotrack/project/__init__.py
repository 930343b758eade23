"""The document: JSON, edit journal, mask store and settings."""
