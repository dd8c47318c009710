from macroportal.cli import main

main()
