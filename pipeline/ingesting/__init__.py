"""The work of the ingest stage: from what the sources list to rows in the catalog and files in photos/."""
