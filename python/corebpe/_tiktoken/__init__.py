"""Standing in for tiktoken, in code that imports it."""
