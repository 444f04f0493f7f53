"""A module for each command, named after it, that defines `command`."""
