"""How old each part is: the machine's meter, its event log, silence, and the timer."""
