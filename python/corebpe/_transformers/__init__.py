"""transformers' tokenizers: accelerating one, and copying one."""
