"""What the page can ask, by topic. Each call takes the workbench and the request's fields, and returns JSON."""
