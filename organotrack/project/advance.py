"""What live tracking adds to a project between a person's edits. It is journalled, but cannot be undone."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from organotrack.lineage.edits import Edit, Patch
from organotrack.project.document import Project
from organotrack.project.step import Step


@dataclass(frozen=True)
class Advance:
    step: Step
    masks: dict[int, Path] = field(default_factory=dict)
    """The frames' new mask files, which lie in the project's folder of masks."""

    @classmethod
    def of(cls, step: Step, masks: dict[int, Path]) -> "Advance":
        """Without what only an undo would need."""
        patches = [
            Patch(p.table, p.ids, None if p.before is None else {}, p.after) for p in step.edit.patches
        ]
        return cls(Step(Edit(step.edit.name, patches), after=step.after), masks)

    def complete(self, project: Project) -> list[Path]:
        """Once the step is applied, do the rest. Returns the mask files that were replaced."""
        assert project.live is not None
        project.frames = range(project.live.start, project.live.stop)
        replaced = [project.masks.files[t] for t in self.masks if t in project.masks.files]
        project.masks.files.update(self.masks)
        return replaced

    def spare(self, history: list[Step], project: Project) -> list[Step]:
        """The last steps of an undo or redo history, back to one that rests on something that has changed."""
        if not history:
            return history
        touched = self.step.edit.touched_spots(project.lineage)
        for n in reversed(range(len(history))):
            step = history[n]
            if (
                step.after.keys() & self.step.after.keys()
                or np.isin(step.edit.reweighed_spots(project.lineage), touched).any()
                or any(stroke.t in self.masks for stroke in (*step.painted, *step.erased))
            ):
                return history[n + 1 :]
        return history
