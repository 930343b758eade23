"""What a user can set about linking. Lengths are in µm, or in px without calibration."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Weight = Annotated[float, Meta(ge=0, le=1e6)]


class PaperSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The weights of the OrganoidTracker paper's six scoring rules."""

    link_weight: Weight = 20
    end_weight: Weight = 100
    start_weight: Weight = 150
    drop_weight: Weight = 150
    division_weight: Weight = 30
    min_mother_score: Annotated[float, Meta(ge=-100, le=100)] = 1
    mother_link_factor: Weight = 0.5
    candidate_ratio: Annotated[float, Meta(ge=1, le=100)] = 2
    """Links up to this many times the distance to the nearest spot are considered."""


class CorrectionSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """FACT's correction of the false divisions that follow when nuclei are detected as one."""

    enabled: bool = True
    max_frames: Annotated[int, Meta(ge=1, le=100)] = 10
    """The longest that nuclei may be seen as one."""
    max_distance: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    """How near a lost track must end to the one that later divides; by default from the nuclei's size."""


class LinkSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    costs: Literal["learned", "fact", "organoidtracker", "nearest"] = "learned"
    model: str | None = None
    """A file from `organotrack train linker`, in place of the shipped costs."""
    max_gap_frames: Annotated[int, Meta(ge=0, le=5)] = 2
    """The most frames in a row in which a nucleus may go undetected."""
    divisions: bool = True
    correction: CorrectionSettings = CorrectionSettings()
    organoidtracker: PaperSettings = PaperSettings()
