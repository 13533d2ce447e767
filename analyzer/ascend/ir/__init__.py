"""What a trace is made of: objects and memory, events, buffers, branch conditions, and the kernel that holds them."""
