"""Mathematics on plain arrays that knows nothing of any model."""
