from reframe.core.schedulers import Job

Job.scheduler = property(lambda self: type(self._scheduler)())
