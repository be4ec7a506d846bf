"""From a new photo to its animals and their names, with a run of a workspace or an exported model."""
