"""The prior over combiners: what past tasks taught about fitting on few rows."""
