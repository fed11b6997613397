from newsmill_cli.main import main

main()
