"""Every figure of one movie, by its name."""

from functools import partial

import numpy as np

from organotrack.analysis.charts import CHARTS, Focus, make_chart
from organotrack.analysis.figures import Drawing, draw_chart
from organotrack.analysis.portraits import Portrait
from organotrack.analysis.tables import Tables
from organotrack.errors import UserError

PLOTS = (*CHARTS, "trees", "reconstruction")


def drawing(
    tables: Tables, name: str, focus: Focus, colour_by: str = "lineage", rotation: np.ndarray | None = None
) -> Drawing:
    if name not in PLOTS:
        raise UserError(f"There is no plot '{name}'; choose from {', '.join(PLOTS)}.")
    if name in CHARTS:
        return partial(draw_chart, make_chart(tables, name, focus))
    portrait = Portrait(tables, colour_by, focus.lineages)
    return (
        portrait.draw_trees if name == "trees" else partial(portrait.draw_reconstruction, rotation=rotation)
    )
