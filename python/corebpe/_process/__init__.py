"""What makes corebpe safe in any process: threads, forks, late imports and pickled names."""
