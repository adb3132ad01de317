from arcli.terminal.app import main

main()
