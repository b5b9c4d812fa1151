"""Starting a guest somewhere. What happens in the sandbox afterwards is no backend's business."""
