"""One module per job: read the inputs, call the library, publish."""
