"""`slip review`: a page on which a person labels objects, and the queues that choose them."""
