"""Converting the data that earlier versions stored."""
