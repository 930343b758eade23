"""Figures beside their targets: python -m tests.benchmarks [NAME]."""
