"""The bundled model, its synthetic pictures and its training."""
