"""The kinds of thing that can be predicted. Each has a package or a module here."""
