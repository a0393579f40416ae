"""Ordered classes, several labels, costs and coverage, beside AutoGluon and MAPIE."""
