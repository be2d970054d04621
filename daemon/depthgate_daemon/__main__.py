from depthgate_daemon.cli.main import main

main()
