"""The prompts for a task: their text, their step templates and their worked examples."""
