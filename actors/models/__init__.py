"""Model protocols: one module for each wire format, with retry and fallback above them."""
