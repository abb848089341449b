"""The embedding methods, one to a file, and the handling of components that they share."""
