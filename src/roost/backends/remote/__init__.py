"""What backends share whose sandboxes are on other machines."""
