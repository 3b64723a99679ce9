"""Errors, input parsing, ids, times and paging, which every feature uses."""
