"""The groups of methods that make up `Encoding`, and what they share."""
