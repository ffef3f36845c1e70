"""The lifetime families, one a file. Each has `fit(lives, options)`; `lifetimes.families` lists them."""
