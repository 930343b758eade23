"""Steps that need more than one stage."""
