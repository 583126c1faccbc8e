"""Export of a tenant's or a person's data, and erasure of a person's."""
