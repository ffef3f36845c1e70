"""Planning the work: the demand for spares, and the jobs for each planned stop."""
