"""As much of a client as `roost exec` needs, on the standard library.

Scripts and agents start that command once for every line that they run, and importing httpx and pydantic
would be two thirds of its time. So they are loaded only when there is work for them: httpx for TLS or a
proxy, and the schema's models for a failure or a long wait.
"""
