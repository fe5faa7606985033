"""The main window, the root command and the Python API. They list the features."""
