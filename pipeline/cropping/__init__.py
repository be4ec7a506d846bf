"""From photos to crops: what is out of date, who searches it, and cutting out what they find."""
