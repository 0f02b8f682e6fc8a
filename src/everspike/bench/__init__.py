"""Benchmarks. They run the same model, engine and trainer as users do."""
