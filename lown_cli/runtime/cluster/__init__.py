"""Several engines on Ray: one for each GPU of this machine, or of an existing cluster."""
