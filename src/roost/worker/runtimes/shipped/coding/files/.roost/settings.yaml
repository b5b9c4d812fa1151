default_agent: build
