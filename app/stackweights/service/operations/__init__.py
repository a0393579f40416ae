"""What the service does, in terms that know no transport. Routes, jobs and commands call it."""
