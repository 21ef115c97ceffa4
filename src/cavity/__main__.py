from cavity.cli import main

main()
