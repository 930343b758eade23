"""Long work in a process of its own."""

from organotrack.pipeline.worker import OUT_OF_MEMORY, in_process, without_result

__all__ = ["OUT_OF_MEMORY", "in_process", "without_result"]
