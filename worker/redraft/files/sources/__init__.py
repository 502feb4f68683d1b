"""`Source`, which is a file with its edit options, and its subclass for each format."""
