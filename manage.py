#!/usr/bin/env python3
from macroportal.cli import main

if __name__ == "__main__":
    main()
