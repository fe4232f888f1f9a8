"""Jobs: commands that a rule, a schedule or a person started."""
