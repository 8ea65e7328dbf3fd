"""What a model is shown of a conversation that has outgrown it."""
