"""What happens inside one session."""
