"""Finding what may be wrong in a lineage."""
