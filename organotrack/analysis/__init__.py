"""From lineages to answers: tables, searches, figures and the report."""
