"""The immunological elastic net: its search space, its tuning and its short signature."""
