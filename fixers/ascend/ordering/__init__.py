"""Which accesses must stay in order, and the narrowest code that orders them."""
