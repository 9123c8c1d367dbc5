import pbs

job = pbs.event().job
chunks = str(job.Resource_List['select'])
if 'mem=' not in chunks:
    job.Resource_List['select'] = pbs.select(chunks + ':mem=2gb')
if job.Account_Name == 'filtered':
    job.queue = pbs.server().queue('workq')
