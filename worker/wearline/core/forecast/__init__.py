"""From a part's state to its forecast: survival curves, their figures, the reasons and the decision."""
