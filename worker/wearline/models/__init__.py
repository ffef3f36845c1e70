"""Model bundles: their format, the catalog of those in use, and reloading."""
