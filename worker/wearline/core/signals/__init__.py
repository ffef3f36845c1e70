"""From raw values to averages: the checks, the spike filter and the averages themselves."""
