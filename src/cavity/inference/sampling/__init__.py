"""Markov chains: Gibbs sampling, Wolff clusters and parallel tempering."""
