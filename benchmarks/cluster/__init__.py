"""A cluster on this machine, for `scripts/cluster`, the chaos run and the tests. It needs no tool for development."""
