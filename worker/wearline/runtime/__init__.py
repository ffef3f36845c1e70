"""The running programs: the worker with its pipeline and commit, the bridge, backfill and dry runs."""
