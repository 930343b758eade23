"""Linking spots over time."""
