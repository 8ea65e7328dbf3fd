"""What the review desk lists and shows. Nothing here writes."""
