"""Few-shot class-incremental learning: every method on the same data, shots and backbone."""
