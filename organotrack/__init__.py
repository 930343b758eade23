"""OrganoTrack: from a time-lapse of fluorescent nuclei to checked lineages."""
