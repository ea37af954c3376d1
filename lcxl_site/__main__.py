from lcxl_site.cli import main

main()
