"""Paying for the reputation tools. Money is whole micro-USDC throughout."""
