"""Tables as columns, however they were saved."""
