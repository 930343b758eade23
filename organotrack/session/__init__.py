"""An open project: edits, undo, re-checking and the journal."""
