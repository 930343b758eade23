"""The tables, plots and searches in the window."""
