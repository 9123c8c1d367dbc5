import time

from reframe_envres.quota.folder import Folder

with Folder('quota').ledger():
    print('locked', flush=True)
    time.sleep(60)
