"""The checks behind `pipeline verify`. They share no code with the splitter, so that its mistakes cannot hide."""
