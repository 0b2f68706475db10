"""Chooses the listings of a program that are worth a run. It is the one place that does so, for every IR."""

from anyorder.fuzz.listings.choice import Listings
from anyorder.fuzz.listings.taken import TakenListings, as_bits, case_key, is_case_of

__all__ = ["Listings", "TakenListings", "as_bits", "case_key", "is_case_of"]
