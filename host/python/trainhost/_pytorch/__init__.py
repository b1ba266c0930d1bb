"""Turns a PyTorch module into calls of trainhost's ops. Nothing else imports torch."""
