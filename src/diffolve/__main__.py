"""`python -m diffolve`."""

from diffolve.cli import main

if __name__ == "__main__":
    main()
