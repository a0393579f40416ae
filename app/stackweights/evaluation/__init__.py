"""How much a combiner gains, how sure that is, and what each model adds."""
