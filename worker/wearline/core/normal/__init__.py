"""Normal behaviour: the level that each signal keeps while all is well, and whether a part has left it."""
