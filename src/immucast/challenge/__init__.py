"""Tasks, answers, submissions and scoring."""
