"""Writing documents and tables to files. It knows nothing of the workspace."""
