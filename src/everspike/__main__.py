from everspike.cli import main

main()
