"""Large values, kept in a folder or on S3 while the store holds a reference to each."""
