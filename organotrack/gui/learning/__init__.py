"""Teaching the network from corrections."""
