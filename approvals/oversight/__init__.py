"""How requests are decided, and who may decide them. Nothing here reads a request's content."""
