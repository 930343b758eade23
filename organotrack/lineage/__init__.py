"""The graph of spots and links, and its edits."""
