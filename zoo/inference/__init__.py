"""Sampling a model's graph, by its Gibbs kernel, by NUTS, or by both."""
