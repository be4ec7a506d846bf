"""The splitter. `plan` decides, from plain values; `groups` and `store` stand between it and the catalog."""
