"""`swallowtail demo`: generated history, then a real incident, through the real pipeline."""
