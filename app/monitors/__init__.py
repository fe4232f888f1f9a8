"""Built-in conditions, and the evaluator that watches them."""
