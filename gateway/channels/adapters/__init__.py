"""Each chat platform's wire, and its way of showing styled text."""
