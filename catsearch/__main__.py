"""``python -m catsearch``, for systems on which the ``catsearch`` script is not on the path."""

from catsearch.cli import main

if __name__ == "__main__":
    main(prog_name="catsearch")
