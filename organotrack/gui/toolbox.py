"""All the tools, by name. A new tool is an entry here."""

from organotrack.gui.analysis.axis import AxisTool
from organotrack.gui.sketching import BoxTool, BrushTool, RegionTool
from organotrack.gui.strokes import tools as forest
from organotrack.gui.tools import AddTool, HandTool, LinkTool, MoveTool, Tool

TOOLS = {
    "select": Tool(),
    "box": BoxTool(),
    "link": LinkTool(),
    "add": AddTool(),
    "move": MoveTool(),
    "hand": HandTool(),
    "brush": BrushTool(),
    "exclude": RegionTool(include=False),
    "include": RegionTool(include=True),
    "axis": AxisTool(),
    **forest.TOOLS,
}
