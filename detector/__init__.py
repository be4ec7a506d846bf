"""Faster R-CNN, its teacher and its training. Is handed decoded images; returns boxes."""
