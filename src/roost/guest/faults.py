"""The guest's one exception. The worker raises it again as the `RoostError` with the same code."""


class Fault(Exception):
    def __init__(self, code: str, message: str, hint: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.hint = hint
