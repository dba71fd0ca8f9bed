"""The parts of the live nodes that are not the nodes themselves."""
