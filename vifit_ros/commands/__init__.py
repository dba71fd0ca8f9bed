"""The work of each `vifit` subcommand, imported only when it runs."""
