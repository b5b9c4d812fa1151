"""What backends share whose sandboxes mount the folders of this machine."""
