"""Translating between SDFGs and anyorder's own IR."""
