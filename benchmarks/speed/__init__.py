"""One module per topic, each with `rows(data)`."""
