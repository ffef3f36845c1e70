"""Survival analysis that all training shares: lives, the Weibull, estimators, scores, and checks of columns."""
