"""How `auto` does on other people's predictions: with gaps, few labels, outages and drift."""
