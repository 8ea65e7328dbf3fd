from sayso_client._cli import main

main()
