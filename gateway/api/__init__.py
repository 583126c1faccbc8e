"""Our own routes, one module for each resource."""
