"""Fuzzing campaigns: `run_campaign(Settings(...))` does what `anyorder fuzz` does."""

from anyorder.fuzz.campaign.loop import Observer
from anyorder.fuzz.campaign.settings import Settings
from anyorder.fuzz.campaign.shards import merge
from anyorder.fuzz.campaign.start import run_campaign

__all__ = ["Observer", "Settings", "merge", "run_campaign"]
