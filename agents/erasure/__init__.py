"""What an erasure takes, what it clears after its commit, and the standing retention age."""
