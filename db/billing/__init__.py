"""The books: credits, and what Stripe and x402 have paid or are owed."""
