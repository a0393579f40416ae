"""From files of predictions to the fields of a request: roles, model names and joins."""
