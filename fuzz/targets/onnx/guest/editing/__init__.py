"""Changes a model: to make it smaller, or to give its operators new company."""
