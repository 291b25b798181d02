from shardline.cli.app import main

main()
