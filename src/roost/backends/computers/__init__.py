"""The server's side of computers. `roost.connector` is the other."""
