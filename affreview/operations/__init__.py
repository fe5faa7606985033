"""What a user can ask for. The window, the command line and the Python API all call these."""
