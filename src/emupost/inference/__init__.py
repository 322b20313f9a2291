"""Likelihoods, sampling and chains."""
