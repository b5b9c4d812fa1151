"""Language models, through pydantic-ai. Only `model` may be imported at start-up: the rest take a second."""
