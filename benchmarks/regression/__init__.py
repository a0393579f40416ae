"""Regression and quantiles beside their peers."""
