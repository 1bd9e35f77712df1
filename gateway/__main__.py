"""`python -m gateway` is the `lorafix` command."""

from gateway.cli import main

main()
