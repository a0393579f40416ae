"""The HTTP service. Routes only translate; the work is done in the layers below."""
