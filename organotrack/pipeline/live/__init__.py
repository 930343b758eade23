"""Tracking a folder while the microscope fills it."""
