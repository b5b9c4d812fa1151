"""`roost connect`: a computer's side of its line. All that the server sends is untrusted."""
