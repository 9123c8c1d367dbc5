def ask(test):
    test.extra_resources = {'memory': {'size': '1G'}}
