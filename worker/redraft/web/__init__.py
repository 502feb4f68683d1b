"""`redraft serve`: the HTTP API and the web page, built on the client's public methods."""
