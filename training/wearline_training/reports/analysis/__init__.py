"""`wearline analyze`: the figures, then the report that tells them."""
