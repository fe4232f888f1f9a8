"""Each product, started afresh: where to post, what to post, and how many alerts it has taken."""
