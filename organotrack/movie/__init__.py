"""Image readers and calibration."""
