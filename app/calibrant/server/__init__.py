"""The processes and connections of `calibrant serve`."""
