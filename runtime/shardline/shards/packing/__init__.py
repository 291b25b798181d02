"""From a folder or prefix of files to a dataset."""
