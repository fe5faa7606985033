from affreview.app.cli import main

main()
