from ibmad_cli.main import main

main()
