"""Chooses the listings of a program that are worth a run. It is the one place that does so, for every IR."""

from anyorder.fuzz.listings.choice import Listings

__all__ = ["Listings"]
