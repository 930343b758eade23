"""A project's tables, with the intensities from its movie."""

from typing import Any

from organotrack.analysis.tables import Tables
from organotrack.check.checker import Checker
from organotrack.errors import UserError
from organotrack.pipeline.photometry import Photometry
from organotrack.progress import Progress, silent


def make_tables(
    photometry: Photometry,
    checker: Checker | None = None,
    progress: Progress = silent,
    read: bool = True,
    **options: Any,
) -> Tables:
    """Without `read`, only the intensities that were measured before are there. `options` are those of `Tables`."""
    project, notes = photometry.project, []
    if project.source and read:
        try:
            photometry.update(progress)
        except UserError as error:
            notes.append(f"No intensities were measured. {error}")
    if problems := dict(photometry.problems):
        frames = ", ".join(map(str, sorted(problems)[:10])) + ", …" * (len(problems) > 10)
        notes.append(f"No intensities were measured in frame {frames}. {problems[min(problems)]}")
    tables = Tables(project, checker, photometry.columns(), photometry.channels, **options)
    tables.notes += notes
    return tables
