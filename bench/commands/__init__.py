"""What each subcommand does. Each is imported only when it is run."""
