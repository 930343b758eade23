"""The user's scripts in the window."""
