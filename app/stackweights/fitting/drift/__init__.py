"""Models that change with time: old rows count less, and a model that broke is named."""
