"""Queries for credits, Stripe records and x402 payments."""
