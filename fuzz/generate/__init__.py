"""Random programs that are valid, race-free and exact by construction."""

from anyorder.fuzz.generate.entry import Generated, generate, mutate, rebuild
from anyorder.fuzz.generate.features import ALL_FEATURES, Feature
from anyorder.fuzz.generate.strategies import programs

__all__ = ["ALL_FEATURES", "Feature", "Generated", "generate", "mutate", "programs", "rebuild"]
