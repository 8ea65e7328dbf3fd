"""A small shop's support desk. It is installed only under --demo, and its customers are made up."""
