"""Training the classifier. It reads a snapshot of dataset.parquet and the crops, nothing else."""
