"""The functions that make an `Encoding` from files, from the Hub, or by training."""
