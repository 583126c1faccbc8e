"""The HTTP server, and what all routes share: routing, keys, errors and OpenAPI."""
