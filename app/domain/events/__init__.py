"""Events, as every source gives them."""
