"""The command line: parse, call one workflow, print. Heavy imports happen inside the commands."""
