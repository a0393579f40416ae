"""The builder of the corpus that ships in the package."""
