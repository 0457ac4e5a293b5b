"""Secure protocols on whole arrays."""
