from reframe.core.systems import SystemPartition

SystemPartition.scheduler = property(lambda self: self._sched_type(part_name=self.name))
