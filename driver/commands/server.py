"""`kernlint server`: the language server, on stdin and stdout."""

import argparse

from kernlint.settings.config import add_config_arguments


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="kernlint server", description="Run the language server on stdio.")
    parser.add_argument("--stdio", action="store_true", help="accepted because some clients always pass it")
    add_config_arguments(parser)
    arguments = parser.parse_args(argv)

    from kernlint.server.app import Server
    from kernlint.settings.config import Configuration

    def configure() -> Configuration:
        flags = {"target": arguments.target} if arguments.target else {}
        return Configuration(arguments.config, isolated=arguments.isolated, flags=flags)

    configure()  # Bad flags end the command here, where the editor's log shows why.
    return Server(configure).serve()
