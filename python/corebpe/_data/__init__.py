"""Data sets and tables: the mappers, Arrow, other data frames, and shards."""
