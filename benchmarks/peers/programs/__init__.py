"""Each runs in an environment of its own, which has none of Sayso's packages."""
