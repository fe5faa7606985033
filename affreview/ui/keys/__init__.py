"""Finding and changing the keys. The commands themselves are in `ui.commands`."""
