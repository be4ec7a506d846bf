"""Scoring a classifier."""
