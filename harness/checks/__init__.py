"""The search behind `anyorder check`, and the replay of what it saves."""
