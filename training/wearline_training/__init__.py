"""Training, analysis and backtests: history in, model bundles and reports out."""
