"""Optimisers, one per file: arrays in, a solution and its gap out."""
