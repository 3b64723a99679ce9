"""Billing for the reputation tools. All amounts are integers in micro-USDC."""
