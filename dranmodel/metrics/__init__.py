"""What the tasks' evaluations share."""
