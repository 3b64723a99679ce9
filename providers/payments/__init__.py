"""Stripe and x402. Their packages are an extra and slow to import, so each is loaded on first use."""
