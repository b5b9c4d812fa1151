"""Skills: instructions that a model loads when it needs them, and the files that go with them."""
