from graphembed_service.cli.main import main

main()
