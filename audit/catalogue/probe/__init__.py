"""Checks the catalogue against the libraries on a GPU. Only its worker processes import them."""
