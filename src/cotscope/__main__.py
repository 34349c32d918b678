from cotscope.errors import plain_errors
from cotscope.extras import full_package

with plain_errors(), full_package("the command line"):
    from cotscope.cli import main

main()
