"""Teaching a random forest by painting on the movie."""
