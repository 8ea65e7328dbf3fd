from agents.actions.turn import Turn


def recall(turn: Turn) -> str | None:
    """What the run's model is told of earlier runs. None if the turn has been put off."""
    return ""
