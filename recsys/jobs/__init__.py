"""Background jobs that outlive a browser tab and the server."""
