from fracaug_cli.main import main

main()
