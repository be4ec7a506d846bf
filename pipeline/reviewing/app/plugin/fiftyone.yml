name: "@butterfly-pipeline/review"
type: plugin
version: 1.0.0
description: Decide on crops, and save each decision to the workspace's catalog.
operators:
  - accept
  - reject
  - cannot_tell
  - use_suggested
  - change_species
  - describe
  - not_a_duplicate
  - undo
panels:
  - decide
