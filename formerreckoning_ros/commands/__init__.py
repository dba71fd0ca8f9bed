"""What each subcommand of `formerreckoning` does, once its options are parsed."""
