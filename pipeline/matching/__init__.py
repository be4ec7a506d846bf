"""Finds the copies of a picture: perceptual codes propose pairs, and geometry confirms them."""
