"""The dataset in the formats of other tools, fit to be published."""
