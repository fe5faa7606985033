from affreview.cli.main import main

main()
