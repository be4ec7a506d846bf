"""Latin names, checklists, lineages and their resolvers."""
