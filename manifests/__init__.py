"""The catalog, the Parquet manifests made from it, and the splitter."""
