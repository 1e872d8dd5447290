"""The one place that joins the tasks."""
