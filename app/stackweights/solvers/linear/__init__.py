"""Solvers for the linear combiners: `min Σ_i s_i L_i + λ R(w)` over tied weights `w`."""
